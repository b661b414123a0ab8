// Choosing the blocks of a copy.
#pragma once

#include "backends/host/copy_job.h"

namespace isthmus::host {

// No form of a block, nor the source's runs with their gaps, takes more than this.
inline constexpr int64_t kMaxBlockBytes = int64_t{256} << 10;

// The job's axes, shortened to one block. At most two are neither whole nor of length 1.
Axes choose_block(const CopyJob& job);

// The blocks in an order that continues each one's runs soon after.
BlockGrid arrange_blocks(const Axes& whole, const Axes& block);

}  // namespace isthmus::host
