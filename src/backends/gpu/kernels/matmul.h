// Matrix products of any strides, where the Driver has no library for them. Sum is the type that
// accumulates, and integers are unsigned.
#pragma once

#include "backends/gpu/kernels/group.h"
#include "backends/gpu/kernels/selection_arguments.h"

namespace isthmus::kernels {

template <class T, class Sum>
struct Accumulate {
  ISTHMUS_INLINE Sum operator()(Sum a, Sum b) const {
    if constexpr (kIsComplex<T>)
      return {a.real + b.real, a.imag + b.imag};
    else if constexpr (kSame<T, Bool>)
      return a | b;
    else
      return a + b;
  }
};

template <class T, class Sum>
ISTHMUS_INLINE Sum add_product(Sum sum, Sum a, Sum b) {
  Sum product;
  if constexpr (kIsComplex<T>)
    product = {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
  else if constexpr (kSame<T, Bool>)
    product = a & b;
  else
    product = a * b;
  return Accumulate<T, Sum>{}(sum, product);
}

// A group's share of the depth, and its place among the groups that have the same.
struct Stretch {
  Int64 index, first, end;
  UInt32 group;
};

ISTHMUS_INLINE Stretch stretch_of_group(Stretches all) {
  const Int64 index = group_index() / all.groups;
  const Int64 end = (index + 1) * all.length;
  return {index, index * all.length, end < all.depth ? end : all.depth, group_index() % all.groups};
}

template <class T, class Sum>
ISTHMUS_INLINE void write_sum(ISTHMUS_GLOBAL char* dst, Stretches all, Int64 stretch, Int64 result,
                              Sum sum) {
  if (all.length < all.depth)
    store<Sum>(dst + (stretch * all.results + result) * sizeof(Sum), sum);
  else
    store<T>(dst + result * sizeof(T), convert<T, Sum>(sum));
}

// For products that would leave a tile mostly empty: a team of threads for each result.
template <class T, class Sum, class Args>
ISTHMUS_INLINE void multiply_thin(ISTHMUS_GLOBAL char* dst, ISTHMUS_GLOBAL const char* left,
                                  ISTHMUS_GLOBAL const char* right, const Args& arguments,
                                  ISTHMUS_LOCAL char* scratch) {
  using Index = typename Args::Index;
  using Item = Word<sizeof(T)>;
  const ThinProductHeader header = arguments.header;
  const Stretch stretch = stretch_of_group(header.stretches);
  const Int32 thread = thread_index();
  const Int32 lanes = 1 << header.lane_bits;
  const Int32 teams = kGroupSize >> header.lane_bits;
  const bool neighbours = header.lanes_are_neighbours;
  const Int32 lane = neighbours ? thread & (lanes - 1) : thread / teams;
  const Int64 result =
      Int64(stretch.group) * teams + (neighbours ? thread >> header.lane_bits : thread % teams);
  const bool exists = result < header.results.count;

  const Offsets<Index> offsets = locate(arguments, header.results, exists ? result : 0);
  left += offsets.to;
  right += offsets.from;
  const Int64 end = exists ? stretch.end : 0;
  Sum sums[kItemsPerThread] = {};
#pragma unroll 1
  for (Int64 first = stretch.first + lane; first < end; first += lanes * kItemsPerThread) {
    Item a[kItemsPerThread] = {}, b[kItemsPerThread] = {};
#pragma unroll
    for (int i = 0; i < kItemsPerThread; ++i) {
      const Int64 k = first + i * lanes;
      if (k >= end) continue;
      a[i] = load<Item>(left + k * header.left_step);
      b[i] = load<Item>(right + k * header.right_step);
    }
#pragma unroll
    for (int i = 0; i < kItemsPerThread; ++i)
      sums[i] = add_product<T, Sum>(sums[i], convert<Sum, T>(bit_cast<T, Item>(a[i])),
                                    convert<Sum, T>(bit_cast<T, Item>(b[i])));
  }

  const Accumulate<T, Sum> add{};
#pragma unroll
  for (int i = 1; i < kItemsPerThread; ++i) sums[0] = add(sums[0], sums[i]);
  const Team team = {neighbours ? 1 : teams, neighbours ? lanes : kGroupSize};
  const Sum sum = team_reduce<Sum, Accumulate<T, Sum>>(sums[0], team, add, scratch);
  if (exists && lane == 0) write_sum<T, Sum>(dst, header.stretches, stretch.index, result, sum);
}

// Each thread computes a square of this side, and brings in this many items of each factor's tile.
constexpr int kSquareSide = 4;
constexpr int kThreadsAcross = kProductTileSide / kSquareSide;
static_assert(kThreadsAcross * kThreadsAcross == kGroupSize && kThreadsAcross == kProductTileDepth);

// A thread's share of a factor's tile, on its way from global to local memory.
template <class T, class Sum>
struct TileShare {
  Word<sizeof(T)> items[kSquareSide];

  // Neighbouring threads read along the smaller stride.
  static ISTHMUS_INLINE Int32 line(Factor factor, int i) {
    const UInt32 item = thread_index() + i * kGroupSize;
    return factor.reads_along_depth ? item / kProductTileDepth : item % kProductTileSide;
  }
  static ISTHMUS_INLINE Int32 step(Factor factor, int i) {
    const UInt32 item = thread_index() + i * kGroupSize;
    return factor.reads_along_depth ? item % kProductTileDepth : item / kProductTileSide;
  }

  // What lies outside the matrix is zero.
  ISTHMUS_INLINE void read(ISTHMUS_GLOBAL const char* matrix, Factor factor, Int64 first_line,
                           Int64 first_step, Int64 end_step) {
#pragma unroll
    for (int i = 0; i < kSquareSide; ++i) {
      const Int64 at = first_line + line(factor, i);
      const Int64 k = first_step + step(factor, i);
      items[i] = Word<sizeof(T)>{};
      if (at < factor.lines && k < end_step)
        items[i] = load<Word<sizeof(T)>>(matrix + at * factor.line_stride + k * factor.step);
    }
  }
  ISTHMUS_INLINE void write(ISTHMUS_LOCAL char* tile, Factor factor) const {
    using Stored = Word<sizeof(Sum)>;
#pragma unroll
    for (int i = 0; i < kSquareSide; ++i)
      ((ISTHMUS_LOCAL Stored*)(tile + step(factor, i) *
                                          product_line_bytes(sizeof(Sum))))[line(factor, i)] =
          bit_cast<Stored, Sum>(convert<Sum, T>(bit_cast<T, Word<sizeof(T)>>(items[i])));
  }
};

template <class T, class Sum, class Args>
ISTHMUS_INLINE void multiply_tiled(ISTHMUS_GLOBAL char* dst, ISTHMUS_GLOBAL const char* left,
                                   ISTHMUS_GLOBAL const char* right, const Args& arguments,
                                   ISTHMUS_LOCAL char* scratch) {
  constexpr int kLineBytes = product_line_bytes(sizeof(Sum));
  constexpr int kVector = kVectorBytes / sizeof(Sum);
  using Vector = Pack<Sum, kVector>;
  const TiledProductHeader header = arguments.header;
  const Stretch stretch = stretch_of_group(header.stretches);
  const Int64 first_column = Int64(stretch.group % header.right.tiles) * kProductTileSide;
  const UInt32 tile_row = stretch.group / header.right.tiles;
  const Int64 first_row = Int64(tile_row % header.left.tiles) * kProductTileSide;
  const Int64 matrix = tile_row / header.left.tiles;
  const Offsets<typename Args::Index> offsets = locate(arguments, header.batch, matrix);
  left += offsets.to;
  right += offsets.from;

  ISTHMUS_LOCAL char* left_tile = scratch;
  ISTHMUS_LOCAL char* right_tile = scratch + kProductTileDepth * kLineBytes;
  const Int32 my_row = thread_index() / kThreadsAcross * kSquareSide;
  const Int32 my_column = thread_index() % kThreadsAcross * kSquareSide;
  Sum sums[kSquareSide][kSquareSide] = {};
  TileShare<T, Sum> left_share, right_share;
  left_share.read(left, header.left, first_row, stretch.first, stretch.end);
  right_share.read(right, header.right, first_column, stretch.first, stretch.end);
#pragma unroll 1
  for (Int64 next = stretch.first; next < stretch.end;) {
    left_share.write(left_tile, header.left);
    right_share.write(right_tile, header.right);
    group_barrier();
    next += kProductTileDepth;
    left_share.read(left, header.left, first_row, next, stretch.end);
    right_share.read(right, header.right, first_column, next, stretch.end);
#pragma unroll 4
    for (int k = 0; k < kProductTileDepth; ++k) {
      Vector a[kSquareSide / kVector], b[kSquareSide / kVector];
#pragma unroll
      for (int i = 0; i < kSquareSide / kVector; ++i) {
        const Int32 at = k * kLineBytes + i * kVectorBytes;
        a[i] = load_local<Vector>(left_tile + at + my_row * sizeof(Sum));
        b[i] = load_local<Vector>(right_tile + at + my_column * sizeof(Sum));
      }
#pragma unroll
      for (int i = 0; i < kSquareSide; ++i)
#pragma unroll
        for (int j = 0; j < kSquareSide; ++j)
          sums[i][j] = add_product<T, Sum>(sums[i][j], a[i / kVector].at[i % kVector],
                                           b[j / kVector].at[j % kVector]);
    }
    group_barrier();
  }

#pragma unroll
  for (int i = 0; i < kSquareSide; ++i)
#pragma unroll
    for (int j = 0; j < kSquareSide; ++j) {
      const Int64 row = first_row + my_row + i;
      const Int64 column = first_column + my_column + j;
      if (row < header.left.lines && column < header.right.lines)
        write_sum<T, Sum>(dst, header.stretches, stretch.index,
                          (matrix * header.left.lines + row) * header.right.lines + column,
                          sums[i][j]);
    }
}

}  // namespace isthmus::kernels
