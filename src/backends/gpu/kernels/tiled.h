// Copies any layout through a tile in local memory: a box over several axes, read in the source's
// order and written in the destination's. It serves odd transpositions, short axes such as RGB,
// flips and misaligned rows alike.
//
// The source is read in aligned granules of kGranule bytes. The tile's strides equal the source's
// modulo kGranule, so granules land aligned whatever the alignment of each row. A granule may hold
// bytes beside the array's, but always holds some of its own, so reading it cannot fault.
//
// A last piece overlaps the one before it instead of branching, so two threads may store the same
// value to one element.
#pragma once

#include "backends/gpu/kernels/common.h"

namespace isthmus::kernels {

template <class Args, class Index>
ISTHMUS_INLINE void tabulate_rows(ISTHMUS_LOCAL Offsets<Index>* table, const Args& arguments,
                                  AxisList rows) {
  const Int32 row = thread_index();
  if (row >= Int32(rows.count)) return;
  const Offsets<Index> offsets = locate(arguments, rows, row);
  table[row].to = offsets.to;
  table[row].from = offsets.from;
}

// A thread's loads: a granule from each row.
template <int kGranule, int kAlign, class Index>
struct Column {
  Offsets<Index> start;
  Int32 step, last_rows, step_in_last_rows;  // see Steps

  // The table is read first, because a read of local memory cannot be reordered past a copy into
  // it.
  template <int kRows>
  ISTHMUS_INLINE void start_rows(ISTHMUS_LOCAL char* tile, ISTHMUS_GLOBAL const char* src,
                                 ISTHMUS_LOCAL const Offsets<Index>* table, Int32 first) const {
    Offsets<Index> rows[kRows];
#pragma unroll
    for (int i = 0; i < kRows; ++i) rows[i] = {table[first + i].to, table[first + i].from};
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      const auto to = Int32(start.to + rows[i].to);
      if ((to & ~kAlign) < (first + i < last_rows ? step : step_in_last_rows))
        start_copy(
            (ISTHMUS_LOCAL Word<kGranule>*)(tile + (to & kAlign)),
            (ISTHMUS_GLOBAL const Word<kGranule>*)(src + ((start.from + rows[i].from) & kAlign)));
    }
  }
};

// The offsets in a sector at which a column is written: bit i is for offset i.
template <class To>
ISTHMUS_INLINE UInt32 offsets_to_write(Trim trim, UInt32 tile, Int32 column) {
  const UInt32 place = tile / UInt32(trim.tiles_apart) % UInt32(trim.tiles_per_row);
  const UInt32 before = UInt32(column) % UInt32(trim.run) * sizeof(To);
  const UInt32 from_here = trim.run * sizeof(To) - before;
  UInt32 offsets = ~0U;
  if (place > 0 && before < kSectorBytes) offsets &= (2U << before) - 1;
  if (place + 1 < UInt32(trim.tiles_per_row) && from_here < kSectorBytes)
    offsets &= ~0U << (kSectorBytes - from_here);
  return offsets;
}

// `src` plus a tile's offset is the tile's lowest address.
template <class To, class From, int kVector, int kGranule, bool kTrims, bool kTakesTwo, class Args>
ISTHMUS_INLINE void copy_tiled(ISTHMUS_GLOBAL char* dst, ISTHMUS_GLOBAL const char* src,
                               const Args& arguments, ISTHMUS_LOCAL char* scratch) {
  using Index = typename Args::Index;
  constexpr int kAlign = kGranule > sizeof(From) ? -kGranule : -1;
  const TiledHeader header = arguments.header;
  const auto load_rows = Int32(header.load.rows.count);
  const auto store_rows = Int32(header.store.rows.count);
  const Int32 thread = thread_index();

  ISTHMUS_LOCAL auto* load_table = (ISTHMUS_LOCAL Offsets<Index>*)scratch;
  ISTHMUS_LOCAL auto* store_table = load_table + load_rows;
  // Room for the widest entries, so that the host need not know the index type.
  ISTHMUS_LOCAL char* tile = scratch + (load_rows + store_rows) * sizeof(Offsets<Int64>);

  tabulate_rows(load_table, arguments, header.load.rows);
  const Offsets<Index> source = locate(arguments, header.load.columns, thread);
  const Steps steps = header.steps;
  const Int32 step = UInt32(thread + 1) % UInt32(steps.granules) ? kGranule : steps.last_granule;
  const Int32 late_step = steps.last_piece + thread * kGranule;
  Offsets<Index> columns[kVector];

  // All tiles are alike, so a second one needs no new columns and rows. Neighbouring tiles share
  // sectors, so they go to neighbouring groups, which run together.
  const auto tiles = UInt32(header.tiles.count);
  UInt32 number = group_index();
#pragma unroll 1
  do {
    const Offsets<Index> origin = locate(arguments, header.tiles, number);
    const auto lead = Int32(UInt64(src + origin.from) & ~kAlign);
    group_barrier();
    if (thread < Int32(header.load.columns.count)) {
      const Column<kGranule, kAlign, Index> column{{lead + source.to, lead + source.from},
                                                   step,
                                                   steps.last_rows,
                                                   late_step < step ? late_step : step};
      ISTHMUS_GLOBAL const char* lowest = src + origin.from - lead;
      int row = 0;
#pragma unroll 1
      for (; row + 4 <= load_rows; row += 4)
        column.template start_rows<4>(tile, lowest, load_table, row);
#pragma unroll 1
      for (; row < load_rows; ++row) column.template start_rows<1>(tile, lowest, load_table, row);
    }

    if (!kTakesTwo || number == group_index()) {
      tabulate_rows(store_table, arguments, header.store.rows);
      Index indices[kVector];
#pragma unroll
      for (int j = 0; j < kVector; ++j) indices[j] = thread * kVector + j;
      locate(arguments, header.store.columns, indices, columns);
    }
    ISTHMUS_GLOBAL char* own_column = dst + origin.to + columns[0].to;
    ISTHMUS_LOCAL const char* elements = tile + header.first_element + lead;
    const UInt32 written = kTrims ? offsets_to_write<To>(header.trim, number, thread * kVector) : 0;
    const Int32 own_rows = thread * kVector < Int32(header.store.columns.count) ? store_rows : 0;
    finish_copies();
    group_barrier();
#pragma unroll 4
    for (int row = 0; row < own_rows; ++row) {
      const auto from = Int32(store_table[row].from);
      Pack<To, kVector> results;
#pragma unroll
      for (int j = 0; j < kVector; ++j)
        results.at[j] =
            convert<To, From>(load_local<From>(elements + (Int32(columns[j].from) + from)));
      ISTHMUS_GLOBAL char* target = own_column + store_table[row].to;
      if (!kTrims || ((written >> (UInt64(target) % kSectorBytes)) & 1)) store(target, results);
    }
    number += (tiles + 1) / 2;
  } while (kTakesTwo && number < tiles);
}

}  // namespace isthmus::kernels
