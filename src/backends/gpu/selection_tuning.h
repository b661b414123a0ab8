// The choices that decide only the speed of sorts and matrix products. They were compared on an
// H100.
#pragma once

#include <cstdint>

namespace isthmus::gpu::tuning {

// Rows up to this length are sorted by counting, with this many items for each thread.
inline constexpr int64_t kLongestCountedRow = 32;
inline constexpr int64_t kCountedItems = 4;
// Each thread's items where a group sorts whole rows by radix.
inline constexpr int64_t kShortRowItems = 16;
// The same for long rows: at most this many, in at most this many bytes.
inline constexpr int64_t kMostLongRowItems = 16;
inline constexpr int64_t kLongRowBytesPerThread = 144;
// The tiles whose digits one group counts. Fewer make the running sum longer.
inline constexpr int64_t kTilesPerBand = 4;

// A product with too few results to occupy this many threads has its depth shared out. It is the
// same for all devices, so that the order of a sum depends only on the shapes.
inline constexpr int64_t kProductThreads = 1 << 18;
// But no thread gets fewer steps than this.
inline constexpr int64_t kShortestStretch = 128;
// Tiles serve if at least one part in this many of their work is of use.
inline constexpr int64_t kSparsestTile = 8;

// What NVIDIA advises for cuBLAS on Hopper, and more than on earlier GPUs.
inline constexpr int64_t kGemmWorkspaceBytes = 32 << 20;
// A batch with several axes takes a library call for each point of all but one. If a call would
// make fewer multiplications than this, operands up to this size are copied so that one call does.
inline constexpr double kSmallGemmProducts = 1 << 29;
inline constexpr double kLargestBatchCopyBytes = 256 << 20;

}  // namespace isthmus::gpu::tuning
