// What the host passes to the kernels that compact, gather, sort, search and multiply matrices.
// Host and device code both include it.
#pragma once

#include "backends/gpu/kernels/arguments.h"

namespace isthmus::kernels {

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

// A radix sort takes a byte at a time, and each thread looks after one of its values.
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
};

constexpr int kProductTileSide = 64;
constexpr int kProductTileDepth = 16;
// One step of the depth in local memory, padded so that neighbours lie in different banks.
ISTHMUS_INLINE constexpr int product_line_bytes(int sum_size) {
  return kProductTileSide * sum_size + kVectorBytes;
}

// The left operand's rows, or the right one's columns.
struct Factor {
  Int64 lines;
  Int64 line_stride, step;  // in bytes
  UInt32 tiles;
  Int32 reads_along_depth;
};

struct ProductHeader {
  AxisList batch;  // `to` is in the left operand, and `from` in the right
  Int64 depth;
  // A group's share of the depth. If that is not all, each share writes its own sums.
  Int64 stretch;
  Factor left, right;
};

}  // namespace isthmus::kernels
