// A BlockProgram copies blocks of one shape, in up to four stages that meet in the cache:
//
//   load     the source's runs, as they lie, so that the next stage may read past an element
//   reorder  into the destination's order, without gaps
//   cast     as one contiguous row
//   store    the destination's runs
//
// So the loops are layouts plus casts, never layouts times casts.
#pragma once

#include "backends/host/block_shape.h"
#include "backends/host/rearrangement.h"

namespace isthmus::host {

// Where the stages meet. Each thread has its own.
struct alignas(kLineBytes) Scratch {
  std::byte bytes[3 * (kMaxBlockBytes + 2 * kLineBytes)];
};

class BlockProgram {
 public:
  // The job must outlive any use of the plan.
  void plan(const CopyJob& job, const Axes& block);

  void run(Offsets block, Scratch& scratch, Lookahead& lookahead) const;

  // Fetches the lines of `block` during one run of `current`.
  Lookahead lookahead(Offsets block, const BlockProgram& current) const {
    return {job_->src + block.src, job_->dst + block.dst, lines_.data(), std::ssize(lines_),
            current.work_};
  }

 private:
  void plan_stages(const Axes& block);
  void plan_lookahead(const Axes& block);
  void append_lines(const Axes& block, Lookahead::Side side, bool only_ends);

  const CopyJob* job_ = nullptr;
  int64_t count_ = 0;
  int64_t loaded_bytes_ = 0;
  bool reorders_ = false;
  bool stores_ = false;
  Rearrangement load_;
  Rearrangement reorder_;
  Rearrangement store_;
  int64_t work_ = 0;  // the bytes that all stages write
  std::vector<int64_t> lines_;
  std::vector<Offsets> runs_;
};

}  // namespace isthmus::host
