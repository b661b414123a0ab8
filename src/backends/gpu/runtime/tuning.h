// Constants that are chosen for speed. They were tuned on an H200 beside a 16-core Xeon, over the
// workloads of benchmarks/copy_cases.py and compute.py, other shapes and types, and plain
// transfers.
#pragma once

#include <cstdint>

namespace isthmus::gpu::tuning {

// Below this many elements a kernel takes as long as its launch, so the simplest kernel serves.
inline constexpr int64_t kFewElements = 4096;
// Rows that are contiguous for this many bytes on both sides gain nothing from a tile.
inline constexpr int64_t kLongRowBytes = 64;
// Items of this size need no vectors to keep enough bytes in flight.
inline constexpr int64_t kLargeItemBytes = 8;
// Items that share no sector need no tile, if at most so many are copied between two neighbours.
inline constexpr int64_t kMostItemsBetweenNeighbours = 8;

// Waiting for another queue costs more than a small launch, so allocations of up to this size
// collect in a pool until one event serves several.
inline constexpr int64_t kSmallAllocationBytes = 2 << 10;

// From this size a kernel makes a plain copy sooner than the driver does.
inline constexpr int64_t kPlainKernelBytes = 1 << 20;

// The bytes that one tile of a copy reads. It writes at most twice that.
inline constexpr int64_t kTileBytes = 16 << 10;
// From this rank on, finding a tile's rows takes as long as moving them. So tiles are larger, and a
// group takes two, if that leaves enough groups to fill the device.
inline constexpr int kManyTileAxes = 9;
inline constexpr int64_t kManyAxesTileBytes = 24 << 10;
inline constexpr int kVeryManyTileAxes = 16;
inline constexpr int64_t kVeryManyAxesTileBytes = 32 << 10;
inline constexpr int64_t kFewestTileGroups = 1056;
// The size of a tile's loads, where its rows are long enough.
inline constexpr int64_t kGranuleBytes = 8;
// The most elements per store, where a tile's rows are aligned.
inline constexpr int64_t kTileVector = 2;
// For source items below 4 bytes: how much longer a tile's runs are in dst than in src.
inline constexpr int64_t kNarrowRunRatio = 4;
// Unless it moves bytes, a tile writes only whole sectors (see kernels::Trim) if its runs are this
// long.
inline constexpr int64_t kShortestTrimmedBytes = 128;
inline constexpr int64_t kLongestTrimmedBytes = 1024;
inline constexpr int64_t kFewestTrimmedTiles = 3;

// The squares in an aligned transposition's tile, by the binary logarithm of the item size.
inline constexpr int64_t kSquaresAcross[] = {1, 2, 2};
inline constexpr int64_t kSquaresDown[] = {1, 1, 2};

// How many times one kernel unrolls a user's statements, whose length is unknown.
inline constexpr int64_t kMostUserFunctionCopies = 8;

// The bytes that a thread loads at a time, in at most so many items.
inline constexpr int64_t kMapBytesInFlight = 16;
inline constexpr int64_t kReduceBytesInFlight = 64;
inline constexpr int64_t kRowScanBytesInFlight = 64;
inline constexpr int64_t kColumnScanBytesInFlight = 128;
inline constexpr int64_t kMostItems = 8;
inline constexpr int64_t kMostColumnScanItems = 16;
// A scan takes columns as vectors from this width on, unless their rows are misaligned.
inline constexpr int64_t kNarrowestScannedBytes = 32;
// What a thread of a scan holds at a time, once widened.
inline constexpr int64_t kMostScannedBytes = 128;
// Misaligned vectors of larger items are read an element at a time.
inline constexpr int64_t kLargestShiftedItem = 2;
// A row that starts or ends within a vector has at least this many.
inline constexpr int64_t kFewestRaggedVectors = 8;

// For a Map with a transposed operand: the shortest rows, and the longest side of a microtile.
inline constexpr int64_t kFewestMicrotileColumns = 16;
inline constexpr int64_t kLongestMicrotileSide = 4;
// With no more rows than this, a microtile has them all, and is as wide as a vector can be.
inline constexpr int64_t kMostInterleavedRows = 4;
// For a stencil: the shortest rows, how many rows apart its inputs may be, a microtile's rows and
// width, and a tile's height in microtiles.
inline constexpr int64_t kFewestStencilColumns = 128;
inline constexpr int64_t kStencilReach = 4;
inline constexpr int64_t kStencilRows = 4;
inline constexpr int64_t kStencilVectorBytes = 8;
inline constexpr int64_t kStencilHeight = 4;
// Values below 4 bytes share registers, so their microtile is twice as large, and this wide.
inline constexpr int64_t kNarrowStencilVector = 8;
// For a stencil that is read through Windows: its microtile's rows, the fewest threads along a
// tile, and how often its Expression must bear unrolling.
inline constexpr int64_t kWindowRows = 4;
inline constexpr int64_t kNarrowestWindowTile = 16;
inline constexpr int64_t kFewestWindowCopies = 8;
// Tiles one microtile high are faster, if rows are so long that idle threads at their ends matter
// little.
inline constexpr int64_t kFewestGroupsAlongRow = 4;
// Up to this many bytes per element, a division takes longer than the memory accesses.
inline constexpr int64_t kQuickDivisionBytes = 4;

// Neighbouring threads that should read neighbouring items.
inline constexpr int64_t kRunOfThreads = 32;
// The most lines in one vector. Each takes registers for its state.
inline constexpr int64_t kMostLines = 8;

// How a reduction or a scan fills the device. These are not taken from the device, because they
// decide how results are rounded.
struct Sharing {
  int64_t groups;              // teams grow until there are this many groups,
  int64_t shortest_run_bytes;  // even if each then reads only this much side by side
  int64_t fewest_bytes;        // with less in flight over all groups, lines are cut into parts
  int64_t parted_groups;       // to make up to this many
};
inline constexpr Sharing kReduceSharing = {2048, 512, 4 << 20, 528};
inline constexpr Sharing kScanSharing = {2048, 128, 4 << 20, 2048};
// Cutting costs more launches. In a round, each thread of a team takes its items once.
inline constexpr int64_t kFewestRoundsToCut = 8;
inline constexpr int64_t kFewestRoundsInPart = 2;

// How far a long scan's first read is ahead of its second. With less its groups wait for each
// other, and with more the cache forgets.
inline constexpr int64_t kScanLeadBytes = 12 << 20;

// In a LinesTask, a team with fewer lanes would read runs that are too short. So a shorter line
// gives each thread half as many items.
inline constexpr int64_t kFewestLanesForMostItems = 4;
// A LinesTask may unroll more than a Map, since it can then read each line only once.
inline constexpr int64_t kMoreCopiesForLines = 4;
inline constexpr int64_t kMostHeldElements = 32;

// A staged transfer's threads, and the bytes that each moves at a time.
inline constexpr int64_t kMostStagingThreads = 12;
inline constexpr int64_t kChunkBytes = 2 << 20;
inline constexpr int64_t kSmallestChunkBytes = 256 << 10;
// With fewer, too much of a transfer would be its start and end, when nothing overlaps.
inline constexpr int64_t kChunksPerThread = 4;
// Each chunk costs driver calls, which are serialised, so past this many, chunks grow instead.
inline constexpr int64_t kEnoughChunks = 16;
// The device reads slowly from a core's own cache, and fastest from the shared one. Chunks end up
// there only in a long upload, so a shorter one streams its stores past both.
inline constexpr int64_t kCachedUploadBytes = 96 << 20;

// Rows up to this length are sorted by counting, with this many items for each thread.
inline constexpr int64_t kLongestCountedRow = 32;
inline constexpr int64_t kCountedItems = 4;
// Each thread's items where a group sorts whole rows by radix.
inline constexpr int64_t kShortRowItems = 16;
// The same for long rows. If positions go with the values, as many as local memory holds.
inline constexpr int64_t kLongRowItems = 16;
inline constexpr int64_t kMostPositionedItems = 20;
inline constexpr int64_t kPositionedBytes = 160;
// The tiles whose digits one group counts. Fewer make the running sum longer.
inline constexpr int64_t kTilesPerBand = 4;

// Counts or sums of up to this size are made in each group's local memory first.
inline constexpr int64_t kMostTallyBytes = 32 << 10;
// Each such group adds its own to the totals at its end, so there are only enough to fill a device.
inline constexpr int64_t kSweepingGroups = 1056;
// A selection's kernels are compiled for this many ranks, or for the most.
inline constexpr int64_t kFewRanks = 4;

// The searches that a thread makes at once.
inline constexpr int64_t kSearchItems = 2;
// A group makes more of them, up to this many rounds, while there are still this many groups.
inline constexpr int64_t kMostSearchRounds = 32;
inline constexpr int64_t kFewestSearchGroups = 2048;
inline constexpr int64_t kMostSampleBytes = 16 << 10;

// A product with fewer tiles than this is also split along its depth. The number is the same for
// all devices, so that the order of a sum depends only on the shapes.
inline constexpr int64_t kProductGroups = 1024;
// The least depth that one split gets.
inline constexpr int64_t kShortestStretch = 128;
// The tiled kernel serves if padding multiplies its work by at most this.
inline constexpr int64_t kSparsestTile = 8;

// cuBLAS is slower than a reduction for a batch of matrices that each take fewer multiplications.
inline constexpr int64_t kTinyProducts = 512;
// What NVIDIA advises for cuBLAS on Hopper, and more than on earlier GPUs.
inline constexpr int64_t kGemmWorkspaceBytes = 32 << 20;
// A batch with several axes takes a library call for each point of all axes but one. If a call
// would make fewer multiplications than this, operands up to this size are copied so that one call
// serves.
inline constexpr double kSmallGemmProducts = 1 << 29;
inline constexpr double kLargestBatchCopyBytes = 256 << 20;

}  // namespace isthmus::gpu::tuning
