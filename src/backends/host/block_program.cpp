#include "backends/host/block_program.h"

#include <cstdlib>

#include "backends/host/footprint.h"
#include "backends/host/row_writer.h"

namespace isthmus::host {
namespace {

int64_t round_to_lines(int64_t bytes) { return divide_up(bytes, kLineBytes) * kLineBytes; }

// The block with one side replaced by a buffer that holds it in order, without gaps.
Axes packed(Axes block, Side side, int64_t size) {
  for (int i = block.size() - 1; i >= 0; --i) {
    block[i].*side = size;
    size *= block[i].length;
  }
  return block;
}

// The source's runs, side by side in a buffer.
struct Staging {
  Footprint footprint;
  Axes runs;       // from the source to the buffer
  Axes block;      // with the buffer as its source
  int64_t origin;  // of the block in the buffer
  int64_t bytes;

  Staging(const Axes& source, int64_t size) : block(source), origin(0) {
    const AxisList<int> order = axes_by_stride(source, &Axis::src);
    footprint = find_footprint(source, order, &Axis::src, size);
    // An odd number of lines, so that a column spreads over the cache's sets.
    bytes = footprint.run_bytes < 2 * kLineBytes ? footprint.run_bytes
                                                 : round_to_lines(footprint.run_bytes) | kLineBytes;
    for (int i = 0; i < order.size(); ++i) {
      Axis& axis = block[order[i]];
      if (i >= footprint.inner_axes) {
        runs.push_back({axis.length, bytes, std::abs(axis.src)});
        axis.src = axis.src < 0 ? -bytes : bytes;
        bytes *= axis.length;
      }
      if (axis.src < 0) origin -= (axis.length - 1) * axis.src;
    }
    std::ranges::reverse(runs);
  }
};

}  // namespace

void BlockProgram::plan(const CopyJob& job, const Axes& block) {
  job_ = &job;
  count_ = element_count(block);
  plan_stages(block);
  work_ = loaded_bytes_ +
          count_ * (reorders_ * job.src_size + ((job.cast != nullptr) + stores_) * job.dst_size);
  lines_.clear();
  if (job.prefetching) plan_lookahead(block);
}

void BlockProgram::plan_stages(const Axes& block) {
  const CopyJob& job = *job_;
  const int64_t size = job.src_size;
  const Axes in_order = packed(block, &Axis::dst, size);
  const Axes direct = merged(in_order);
  const Staging staging(in_order, size);
  const Axes staged = merged(staging.block);

  const double by_runs = cost_of_runs(direct, size);
  const double loading = cost_of_runs(staging.runs, staging.footprint.run_bytes);
  const double by_shuffle = job.loops->shuffle ? cost_of_shuffle(staged, size) : kImpossible;
  const TranspositionChoice transposition = choose_transposition(staged, size);

  loaded_bytes_ = 0;
  reorders_ = stores_ = true;
  if (loading + std::min(by_shuffle, transposition.cost) < by_runs) {
    loaded_bytes_ = staging.bytes;
    load_.plan_runs(staging.runs, staging.footprint.run_bytes, {0, staging.footprint.low});
    if (by_shuffle < transposition.cost)
      reorder_.plan_shuffle(staged, size, staging.origin);
    else
      reorder_.plan_transposition(staged, size, staging.origin, transposition.first_column);
  } else if (!job.cast &&
             (!job.streaming || (block.back().src == size && block.back().length * size >= 1024))) {
    reorders_ = false;
  } else {
    reorder_.plan_runs(direct, size);
  }
  store_.plan_runs(reorders_ ? packed(block, &Axis::src, job.dst_size) : block, job.dst_size, {},
                   job.streaming);
}

void BlockProgram::plan_lookahead(const Axes& block) {
  append_lines(block, Lookahead::kSrc, false);
  // Streaming stores fetch only the lines that they write in part.
  append_lines(block, Lookahead::kDst, job_->streaming);
}

void BlockProgram::append_lines(const Axes& block, Lookahead::Side side, bool only_ends) {
  const bool is_dst = side == Lookahead::kDst;
  const Side stride = is_dst ? &Axis::dst : &Axis::src;
  const int64_t size = is_dst ? job_->dst_size : job_->src_size;
  const AxisList<int> order = axes_by_stride(block, stride);
  const Footprint footprint = find_footprint(block, order, stride, size);
  Axes runs;
  for (int i = order.size() - 1; i >= footprint.inner_axes; --i)
    runs.push_back({block[order[i]].length, 0, std::abs(block[order[i]].*stride)});
  runs_.clear();
  append_offsets(runs, {0, footprint.low}, runs_);

  // Whether every run of every block starts a line.
  auto misalignment = reinterpret_cast<uintptr_t>(is_dst ? job_->dst : job_->src) + footprint.low;
  for (const Axis& axis : runs) misalignment |= axis.src;
  for (int i = 0; i < block.size(); ++i)
    if (block[i].length < job_->axes[i].length) misalignment |= block[i].length * block[i].*stride;
  const bool aligned = misalignment % kLineBytes == 0;

  const int64_t bytes = footprint.run_bytes;
  only_ends = only_ends && bytes * footprint.run_count == count_ * size;
  for (const Offsets& run : runs_) {
    for (int64_t at = 0; at < (!only_ends ? bytes : aligned ? 0 : 1); at += kLineBytes)
      lines_.push_back(Lookahead::line(side, run.src + at));
    if (aligned ? only_ends && bytes % kLineBytes != 0 : bytes > size)
      lines_.push_back(Lookahead::line(side, run.src + bytes - 1));
  }
}

void BlockProgram::run(Offsets block, Scratch& scratch, Lookahead& lookahead) const {
  const CopyJob& job = *job_;
  const std::byte* in = job.src + block.src;
  // A stage writes where the one before the last did, which is still in the cache.
  std::byte* out = scratch.bytes;
  std::byte* other =
      out + round_to_lines(std::max(loaded_bytes_, count_ * std::max(job.src_size, job.dst_size))) +
      kLineBytes;
  const auto hand_over = [&] {
    in = out;
    std::swap(out, other);
  };
  if (loaded_bytes_ > 0) {
    load_.run(*job.loops, out, in, lookahead);
    hand_over();
  }
  if (reorders_) {
    reorder_.run(*job.loops, out, in, lookahead);
    hand_over();
  }
  if (job.cast) {
    const int64_t piece = kPieceBytes / std::max(job.dst_size, job.src_size);
    for (int64_t first = 0; first < count_; first += piece) {
      lookahead.advance(piece * job.dst_size);
      job.cast(out + first * job.dst_size, in + first * job.src_size,
               std::min(piece, count_ - first));
    }
    hand_over();
  }
  store_.run(*job.loops, job.dst + block.dst, in, lookahead);
}

}  // namespace isthmus::host
