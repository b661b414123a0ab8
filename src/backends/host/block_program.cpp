#include "backends/host/block_program.h"

#include <cstdlib>

#include "backends/host/footprint.h"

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
  Axes runs;           // from the source to the buffer
  Axes block;          // with the buffer as its source
  int64_t origin = 0;  // of the block in the buffer
  int64_t bytes;

  Staging(const Axes& source, int64_t size) : block(source) {
    const AxisList<int> order = axes_by_stride(source, &Axis::src);
    footprint = find_footprint(source, order, size);
    bytes = footprint.run_bytes;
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
  block_ = block;
  count_ = element_count(block);
  plan_stages(block);
  const int dst_stages = (job.cast ? 1 : 0) + (stores_ ? 1 : 0);
  work_ = loaded_bytes_ + count_ * (job.src_size + dst_stages * job.dst_size);
  lines_.clear();
}

void BlockProgram::plan_stages(const Axes& block) {
  const CopyJob& job = *job_;
  const LoopTable& loops = *job.loops;
  const Axes in_order = packed(block, &Axis::dst, job.src_size);
  const Shapes storing{merged(packed(block, &Axis::src, job.dst_size)), job.dst_size};
  const Way store_way = by_moving(storing);

  stores_ = job.cast || job.streaming;
  const Shapes direct = stores_ ? Shapes{merged(in_order), job.src_size, Slack::Window}
                                : Shapes{merged(block), job.src_size};
  const Way direct_way = cheapest_way(direct, loops);

  const Staging staging(in_order, job.src_size);
  const Shapes loading{merged(staging.runs), staging.footprint.run_bytes};
  const Shapes staged{merged(staging.block), job.src_size, Slack::Window, Slack::Window};
  const Way load_way = by_moving(loading);
  const Way staged_way = cheapest_way(staged, loops);

  if (direct_way.cost <= load_way.cost + staged_way.cost + (stores_ ? 0 : store_way.cost)) {
    loaded_bytes_ = 0;
    reorder_.plan(direct, direct_way);
  } else {
    loaded_bytes_ = staging.bytes;
    stores_ = true;
    load_.plan(loading, load_way, staging.footprint.low);
    reorder_.plan(staged, staged_way, staging.origin);
  }
  if (stores_) store_.plan(storing, store_way);
}

int64_t BlockProgram::dst_run_count() const {
  return stores_ ? store_.runs().sweep.origin_count * store_.runs().sweep.count : 0;
}

void BlockProgram::plan_lookahead(bool follows) {
  const Staging staging(block_, job_->src_size);
  runs_.clear();
  append_offsets(staging.runs, {0, staging.footprint.low}, runs_);
  // Whatever a run's alignment, these bytes meet all of its lines but the first. The block before
  // it may have met that one.
  const int64_t last = staging.footprint.run_bytes - 1;
  for (const Offsets& run : runs_) {
    if (!follows && last >= job_->src_size) lines_.push_back(run.src);
    for (int64_t at = last % kLineBytes; at <= last; at += kLineBytes)
      lines_.push_back(run.src + at);
  }
  while (lines_.size() % Lookahead::kGroup != 0) lines_.push_back(lines_.back());
}

void BlockProgram::run(Offsets block, StageBuffers& buffers, Carry* carry,
                       Lookahead& lookahead) const {
  const CopyJob& job = *job_;
  const LoopTable& loops = *job.loops;
  const std::byte* in = job.src + block.src;
  std::byte* dst = job.dst + block.dst;
  if (!stores_) return reorder_.run(loops, dst, in, lookahead);

  // A stage writes where the one before the last did, which is still in the cache.
  const int64_t largest = std::max(loaded_bytes_, count_ * std::max(job.src_size, job.dst_size));
  std::byte* out = buffers.bytes + kLineBytes;
  std::byte* other = out + round_to_lines(largest) + kLineBytes;
  const auto hand_over = [&] {
    in = out;
    std::swap(out, other);
  };
  if (loaded_bytes_ > 0) {
    load_.run(loops, out, in, lookahead);
    hand_over();
  }
  reorder_.run(loops, out, in, lookahead);
  hand_over();
  if (job.cast) {
    constexpr int64_t kPieceBytes = 2048;  // between looks ahead
    const int64_t piece = kPieceBytes / std::max(job.dst_size, job.src_size);
    for (int64_t first = 0; first < count_; first += piece) {
      lookahead.advance(piece * job.dst_size);
      job.cast(out + first * job.dst_size, in + first * job.src_size,
               std::min(piece, count_ - first));
    }
    hand_over();
  }
  if (carry)
    loops.stream_runs(dst, in, store_.runs(), *carry, lookahead);
  else
    loops.move(dst, in, store_.runs(), lookahead);
}

}  // namespace isthmus::host
