// The choices that decide only speed. They were compared on an H200 beside a 16-core Xeon, over the
// workloads of benchmarks/copy_cases.py and plain transfers.
#pragma once

#include <cstdint>

namespace isthmus::gpu::tuning {

// Below this many elements a copy takes as long as its launch, so the simplest kernel serves.
inline constexpr int64_t kFewElements = 4096;
// Rows that are contiguous for this many bytes on both sides gain nothing from a tile.
inline constexpr int64_t kLongRowBytes = 32;
// Items of this size need no vectors to keep enough bytes in flight.
inline constexpr int64_t kLargeItemBytes = 8;

// What one tile reads, and the most that it writes.
inline constexpr int64_t kTileSourceBytes = 16 << 10;
inline constexpr int64_t kTileDestinationBytes = 32 << 10;
// A tile's loads, where its rows are long enough, for items below four bytes and for the others.
inline constexpr int64_t kNarrowGranuleBytes = 8;
inline constexpr int64_t kGranuleBytes = 8;
// Elements per store of a tile whose rows are aligned, for the same two classes.
inline constexpr int64_t kNarrowTileVector = 2;
inline constexpr int64_t kTileVector = 2;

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
