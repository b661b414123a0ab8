// The choices that decide only speed. They were compared on an H200 beside a 16-core Xeon, over the
// workloads of benchmarks/copy_cases.py and plain transfers.
#pragma once

#include <cstdint>

namespace isthmus::gpu::tuning {

// Below this many elements a copy takes as long as its launch, so the simplest kernel serves.
inline constexpr int64_t kFewElements = 4096;
// Rows that are contiguous for this many bytes on both sides gain nothing from a tile.
inline constexpr int64_t kLongRowBytes = 64;
// Items of this size need no vectors to keep enough bytes in flight.
inline constexpr int64_t kLargeItemBytes = 8;

// From this size a kernel makes a plain copy sooner than the driver does.
inline constexpr int64_t kPlainKernelBytes = 1 << 20;

// What one tile reads. It writes at most twice that.
inline constexpr int64_t kTileBytes = 16 << 10;
// Its loads, where its rows are long enough.
inline constexpr int64_t kGranuleBytes = 8;
// The most elements per store, where its rows are aligned.
inline constexpr int64_t kTileVector = 2;
// For source items below a word: how much longer its runs are in the destination than in the
// source.
inline constexpr int64_t kNarrowRunRatio = 4;
// For the others: it writes only whole sectors (see kernels::Trim) if its runs are this long.
inline constexpr int64_t kShortestTrimmedBytes = 128;
inline constexpr int64_t kLongestTrimmedBytes = 1024;
inline constexpr int64_t kFewestTrimmedTiles = 3;

// The squares in an aligned transposition's tile, by the binary logarithm of the item size.
inline constexpr int64_t kSquaresAcross[] = {1, 2, 2};
inline constexpr int64_t kSquaresDown[] = {1, 1, 2};

// A staged transfer's threads, and the bytes that each moves at a time.
inline constexpr int64_t kMostLanes = 8;
inline constexpr int64_t kChunkBytes = 2 << 20;
inline constexpr int64_t kSmallestChunkBytes = 256 << 10;
// With fewer, the start and the end of a transfer, when nothing overlaps, would weigh too much.
inline constexpr int64_t kChunksPerLane = 4;

}  // namespace isthmus::gpu::tuning
