// What the host passes to each family of kernels. Host and device code both include it.
#pragma once

#include "kernels/types.h"

namespace isthmus::kernels {

constexpr int kGroupSize = 256;
// Independent accesses per thread in the kernels that use no local memory, to hide latency.
constexpr int kItemsPerThread = 4;
// The widest access to memory.
constexpr int kVectorBytes = 16;
// The local memory that the functions of group.h need for values of this size.
ISTHMUS_INLINE constexpr Int64 group_scratch_bytes(Int64 size) {
  return kGroupSize * ((size + 3) / 4 * 4);
}

// One digit of a flat index. Digit d stands for the position min(d * step, last): the last piece
// of a cut axis moves back to overlap its neighbour, so all pieces are whole and need no bounds.
template <class Index>
struct alignas(8) Axis {
  Index count;
  Index multiplier, shift;  // divide by `count`
  Index step, last;
  Index to_stride, from_stride;  // in bytes, unless the header says otherwise
};

// A stretch of Arguments::axes, the fastest first, and the product of their counts.
struct AxisList {
  Int32 first, end;
  Int64 count;
};

template <class Index>
constexpr int kMaxAxes = sizeof(Index) == 4 ? 20 : 64;

template <class Header, class IndexType>
struct Arguments {
  using Index = IndexType;
  Header header;
  Axis<Index> axes[kMaxAxes<Index>];
};

struct StridedHeader {
  // Strides count vectors. Each item is located afresh, which takes far longer with 64-bit indices.
  AxisList items;
  Int32 tail;  // elements after the last whole vector of a contiguous copy
};

// One side of a tile. Each thread takes a column, and walks all the rows.
struct TileSide {
  AxisList columns, rows;
};

// The unit in which caches read and write.
constexpr int kSectorBytes = 32;

// Memory is slow to take a sector that two groups each write a part of. So tiles may overlap along
// the destination's rows, and write only whole sectors, except at the two ends of a row.
struct Trim {
  Int32 run;            // a tile's elements along a row
  Int32 tiles_per_row;  // the group's index, over `tiles_apart`, says which of them it has
  Int32 tiles_apart;
};

// How many bytes a tile's loads lie past those before them, where the last ones step back. A load
// that does not get past their granule is left out, so that no two threads write to one place.
struct Steps {
  Int32 granules;      // of a span, which neighbouring threads load
  Int32 last_granule;  // the step of the last of them
  Int32 last_rows;     // the first row of the last piece of the axis that is cut into columns
  Int32 last_piece;    // the step of thread 0 there. Each further thread's is a granule more.
};

struct TiledHeader {
  AxisList tiles;
  TileSide load, store;
  Steps steps;
  Int32 first_element;  // where the element whose indices are all zero lies in the tile
  Trim trim;
};

// The row tables, which come before the tile in local memory, have at most this many entries each.
constexpr int kMaxTileRows = kGroupSize;

struct TransposeHeader {
  AxisList tiles;
  Int64 dst_row_stride, src_row_stride;  // in bytes
};

// A transposition's tile is made of squares with rows of this many bytes.
constexpr int kSquareBytes = 128;

struct FillHeader {
  AxisList items;  // `to` is the start of a row, and `from` the offset in it
  Int64 row_bytes;
  UInt32 pattern[4];  // the value, repeated
};

struct RampHeader {
  Int64 size;
  UInt64 start, step;  // their bits
};

}  // namespace isthmus::kernels
