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

// One axis of a flat index. Coordinate d stands for the position min(d * step, last): the last
// piece of a cut axis moves back to overlap its neighbour, so all pieces are whole and need no
// bounds check.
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

// A sector is slow to write if two groups each write a part of it. So tiles may overlap along the
// destination's rows, and write only whole sectors, except at the two ends of a row.
struct Trim {
  Int32 run;            // a tile's elements along a row
  Int32 tiles_per_row;  // tile n is number (n / tiles_apart) % tiles_per_row of its row
  Int32 tiles_apart;
};

// The bytes by which each load of a tile advances past the previous one. That is a granule, except
// where a last piece overlaps. A load that would stay in the previous granule is skipped, so that
// no two threads write the same local memory.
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

struct BlockHeader {
  AxisList blocks;
  Int32 columns, rows;
  Int64 dst_column_stride, src_column_stride;  // in bytes, as are the next two
  Int64 dst_row_stride, src_row_stride;
};

// Each thread reads one aligned vector of the mask.
constexpr int kMaskTile = kGroupSize * kVectorBytes;
constexpr int kCompactionLocalBytes = group_scratch_bytes(4) + kMaskTile * sizeof(UInt16);

struct CompactionArguments {
  Int64 size, count;
  Int64 lead;    // from the start of the first tile, which is aligned, to the mask
  Int64 stride;  // of the source, in elements
  Int64 origin;  // of a source without memory
  Int32 has_memory;
};

struct LookupHeader {
  AxisList items;    // `to` is in the plain operand, and `from` in the one that is looked up
  AxisList indices;  // the same points: `from` is in the indices
  Int64 length;
  Int64 stride;  // in bytes
  Int32 index_bytes;
};

// Where a sample lies in local memory. The gaps keep probes a power of two apart in different
// banks.
ISTHMUS_INLINE constexpr Int32 sample_place(Int32 sample) { return sample + (sample >> 5); }

struct SearchArguments {
  Int64 length, size;
  Int64 spacing;  // of the samples: each is the last of this many elements
  Int32 samples;
  Int32 rounds;  // of items, for each group
  Int32 right;
};

// A radix sort's digit is a byte, and each thread handles one digit value.
constexpr int kDigits = kGroupSize;
// A tile is ranked in segments, each of which belongs to this many threads.
constexpr int kSegmentThreads = 32;
constexpr int kSegments = kGroupSize / kSegmentThreads;
// The local memory that comes before a tile: each segment's counts, and room for a running sum.
constexpr int kSegmentCountBytes = kSegments * kDigits * sizeof(UInt16);
constexpr int kRankingBytes = kSegmentCountBytes + group_scratch_bytes(4);

// For rows of which a group sorts one or more by itself.
struct ShortRowArguments {
  Int64 rows;
  UInt64 flip;  // the bits to invert in each key
  Int32 length, rows_per_group;
  UInt32 reciprocal;  // 2^32 / length, rounded up
  Int32 writes_values, writes_positions;
};

// For one pass over long rows. A row is cut into bands, and a band into tiles.
struct RadixArguments {
  Int64 length;
  UInt32 tiles, bands;  // in a row
  UInt32 tiles_per_band;
  Int32 shift;  // of this pass's digit
  UInt32 flip;  // the bits to invert in it
  Int32 writes_values;
  Int32 is_last;
  Int32 pivots;  // in each row, for a partition
};

constexpr int kMostRanks = 16;

// What is known of the key at one rank of one row.
struct RankSearch {
  UInt64 prefix;  // its digits so far
  Int64 below;    // the number of keys with a smaller prefix
};

struct SelectArguments {
  Int64 length;
  Int64 ranks[kMostRanks];
  Int32 rank_count;
  UInt32 parts;  // the groups that share a row
  Int32 shift;   // of this pass's digit
};

struct CountArguments {
  Int64 size, length;
  Int64 groups;
};

struct ScatterAddArguments {
  Int64 count, width, length;
  Int64 slots;
  Int64 row_stride, column_stride;  // of the source, in elements
  Int32 groups;
  Int32 index_bytes;
  Int32 limb_bits;
  Int32 has_owners;
};

constexpr int kProductTileSide = 64;
constexpr int kProductTileDepth = 16;
// The bytes of one step of the depth in local memory, padded to avoid bank conflicts.
ISTHMUS_INLINE constexpr int product_pitch(int sum_size) {
  return kProductTileSide * sum_size + kVectorBytes;
}

// One operand of a product. Its outer axis is the left one's rows, or the right one's columns.
struct ProductFactor {
  Int64 outer_length;
  Int64 outer_stride, step;  // in bytes
  UInt32 tiles;
  Int32 reads_along_depth;
};

struct ProductHeader {
  AxisList batch;  // `to` is in the left operand, and `from` in the right
  Int64 depth;
  // A group's share of the depth. If that is not all of it, each share writes its own partial sums.
  Int64 stretch;
  ProductFactor left, right;
};

}  // namespace isthmus::kernels
