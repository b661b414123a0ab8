// The choices that decide only speed. Measured on an H100 with benchmarks/copies.py and
// benchmarks/transfers.py.
#pragma once

#include <cstdint>

namespace isthmus::gpu::tuning {

// Below this many elements a copy takes as long as its launch, so the simplest kernel serves.
inline constexpr int64_t kFewElements = 4096;
// Rows that are contiguous for this many bytes on both sides gain nothing from a tile.
inline constexpr int64_t kLongRowBytes = 128;
// Items of this size need no vectors to keep enough bytes in flight.
inline constexpr int64_t kLargeItemBytes = 8;

// What one tile reads, and the most that it writes.
inline constexpr int64_t kTileSourceBytes = 16 << 10;
inline constexpr int64_t kTileDestinationBytes = 32 << 10;
// A tile's loads, where its rows are long enough, for items below four bytes and for the others.
inline constexpr int64_t kNarrowGranuleBytes = 4;
inline constexpr int64_t kGranuleBytes = 4;
// Elements per store of a tile whose rows are aligned, for the same two classes.
inline constexpr int64_t kNarrowTileVector = 4;
inline constexpr int64_t kTileVector = 1;

// The squares in an aligned transposition's tile, by the binary logarithm of the item size.
inline constexpr int64_t kSquaresAcross[] = {1, 2, 2};
inline constexpr int64_t kSquaresDown[] = {1, 1, 2};

// A staged transfer's threads, and the bytes that each moves at a time.
inline constexpr int64_t kMostLanes = 12;
inline constexpr int64_t kChunkBytes = 2 << 20;
inline constexpr int64_t kSmallestChunkBytes = 256 << 10;
inline constexpr int64_t kStreamingUploads = 1;

}  // namespace isthmus::gpu::tuning
