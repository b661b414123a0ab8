// Collecting small maps and copies on a GPU, so that many share one launch.
#pragma once

#include <vector>

#include "core/runtime/array.h"
#include "core/task/task.h"
#include "graph/views/byte_ranges.h"

namespace isthmus {

// Work that is added has not been submitted until `flush`, which its owner must call before any
// other work on the same memory. The work keeps its order, and its Buffers must live till then.
class MapList {
 public:
  // Whether so much work on this Queue is worth collecting.
  static bool suits(const Queue& queue, size_t count) {
    return count >= kFewestMembers && queue.device().info().takes_lists && is_allowed();
  }

  explicit MapList(QueuePtr queue) : queue_(std::move(queue)) {}

  // Each returns false, and then has flushed, if the work must be submitted by itself.
  bool try_add(const Task& task);
  bool try_add_copy(const Array& dst, const Array& src);

  // For a part of a new array: `rows` rows of C-contiguous src go `pitch` apart. False, and nothing
  // is flushed, if it does not suit.
  bool try_add_part(const Array& dst, int64_t offset, const Array& src, int64_t rows,
                    int64_t pitch);

  // Until the next flush.
  void hold(const BufferPtr& buffer) { held_.push_back(buffer); }
  bool is_empty() const { return columns_.empty(); }
  void flush();

 private:
  // Fewer would not repay compiling another kernel.
  static constexpr size_t kFewestMembers = 4;

  static bool is_allowed();
  bool try_add_map(int64_t size, const Expression& expression, std::span<const Operand> outputs,
                   std::span<const NodeId> results);
  bool takes(int64_t size, std::span<const Operand> operands) const;
  bool matches(const Expression& expression, std::span<const Operand> outputs,
               std::span<const NodeId> results) const;
  void add(int64_t columns, const Expression& expression, std::span<const Operand> outputs,
           std::span<const NodeId> results);
  void submit_member(size_t member);

  QueuePtr queue_;
  int64_t rows_ = 1;
  int64_t pitch_ = 0;
  bool serves_all_sizes_ = false;
  std::vector<Node> nodes_;
  std::vector<Scalar> constants_;
  std::vector<NodeId> results_;
  std::vector<int64_t> columns_;
  std::vector<Operand> inputs_;
  std::vector<Operand> outputs_;
  ByteRanges read_;
  ByteRanges written_;
  std::vector<BufferPtr> held_;
};

}  // namespace isthmus
