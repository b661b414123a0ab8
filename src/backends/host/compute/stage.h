// A Stage moves tiles between an operand and a buffer that holds them in order, without gaps. It is
// the copy engine's BlockProgram, so it transposes, shuffles and prefetches as a copy does.
#pragma once

#include <memory>

#include "backends/host/block_program.h"
#include "backends/host/compute/tiling.h"

namespace isthmus::host {

class Stage {
 public:
  void plan_load(const LoopTable& loops, const Tiling& tiling, const Operand& src,
                 bool prefetching);
  // The buffer has elements of type `buffered`, and lacks the axes along which dst does not move.
  void plan_store(const LoopTable& loops, const Tiling& tiling, const Operand& dst, DType buffered);

  // What `run` needs as its `stage_buffers`.
  int64_t buffer_bytes() const { return needs_buffers_ ? sizeof(StageBuffers) : 0; }

  // The next load will be `ahead` bytes further on.
  void run(int variant, std::byte* dst, const std::byte* src, std::byte* stage_buffers,
           int64_t ahead = 0) const;

 private:
  struct Variant {
    CopyJob job;
    Offsets origin;
    bool by_rows;
    BlockProgram program;
  };

  Variant& start_variant(int index, const LoopTable& loops, DType to, DType from);
  void finish_variant(Variant& variant, const Axes& axes, const Tiling& tiling);

  std::array<std::unique_ptr<Variant>, Tiling::kMaxVariants> variants_;
  bool needs_buffers_ = false;
};

}  // namespace isthmus::host
