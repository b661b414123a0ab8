#include <memory>

#include "backends/host/block_program.h"

namespace isthmus::host {
namespace {

// Null if there is no memory for it.
Scratch* thread_scratch() {
  thread_local std::unique_ptr<Scratch> scratch;
  if (!scratch) scratch.reset(new (std::nothrow) Scratch);
  return scratch.get();
}

// A program for the whole blocks, and one for each way of being cut short at the end of an axis.
class Programs {
 public:
  void plan(const CopyJob& job, const Axes& block) {
    edge_count_ = 0;
    for (int i = 0; i < block.size(); ++i)
      if (const int64_t rest = job.axes[i].length % block[i].length; rest > 0)
        edges_.at(edge_count_++) = {i, job.axes[i].length - rest, rest};
    for (int variant = 0; variant < 1 << edge_count_; ++variant) {
      Axes shape = block;
      for (int i = 0; i < edge_count_; ++i)
        if (variant >> i & 1) shape[edges_[i].axis].length = edges_[i].extent;
      programs_[variant].plan(job, shape);
    }
  }

  const BlockProgram& at(const BlockCursor& block) const {
    int variant = 0;
    for (int i = 0; i < edge_count_; ++i)
      variant |= (block.start(edges_[i].axis) == edges_[i].start) << i;
    return programs_[variant];
  }

 private:
  struct Edge {
    int axis;
    int64_t start;
    int64_t extent;
  };

  std::array<Edge, 2> edges_{};
  int edge_count_ = 0;
  std::array<BlockProgram, 4> programs_;
};

// Kept from call to call, so that its tables need no allocation.
Programs& thread_programs() {
  thread_local const auto programs = std::make_unique<Programs>();
  return *programs;
}

// With no scratch, a block is a small copy of its own.
void copy_block_by_rows(CopyJob job, const Axes& block, const BlockCursor& cursor) {
  const Offsets at = offsets_of(cursor, job.axes);
  job.dst += at.dst;
  job.src += at.src;
  job.threads = 1;
  for (int i = 0; i < block.size(); ++i)
    job.axes[i].length = std::min(block[i].length, job.axes[i].length - cursor.start(i));
  copy_by_rows(job);
}

}  // namespace

void copy_by_blocks(const CopyJob& job) {
  const Axes block = choose_block(job);
  Programs& programs = thread_programs();
  programs.plan(job, block);

  const BlockGrid grid = arrange_blocks(job.axes, block);
  walk_in_parallel(grid, job.threads, [&](BlockCursor& cursor, int64_t count) {
    Scratch* scratch = thread_scratch();
    if (!scratch) [[unlikely]] {
      for (; count > 0; --count, cursor.advance()) copy_block_by_rows(job, block, cursor);
      return;
    }
    const BlockProgram* next = &programs.at(cursor);
    Offsets next_at = offsets_of(cursor, job.axes);
    while (count-- > 0) {
      const BlockProgram& program = *next;
      const Offsets at = next_at;
      cursor.advance();
      next = &programs.at(cursor);
      next_at = offsets_of(cursor, job.axes);
      Lookahead lookahead = count > 0 ? next->lookahead(next_at, program) : Lookahead();
      program.run(at, *scratch, lookahead);
    }
    if (job.streaming) job.loops->fence();
  });
}

}  // namespace isthmus::host
