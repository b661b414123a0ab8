#include "backends/gpu/matmul.h"

#include "backends/gpu/execute.h"

namespace isthmus::gpu {
namespace {

// The destination leads, and is C-contiguous, so the batch keeps its order.
void simplify_batch(MatmulTask& task) {
  const std::array operands = {&task.dst, &task.left, &task.right};
  std::array<std::array<int64_t, 2>, 3> inner{};
  for (size_t i = 0; i < operands.size(); ++i)
    inner[i] = {row_stride(*operands[i]), column_stride(*operands[i])};
  simplify(task.batch, operands);
  for (size_t i = 0; i < operands.size(); ++i) {
    if (task.batch[0] == 1) operands[i]->strides = {0};
    for (const int64_t stride : inner[i]) operands[i]->strides.push_back(stride);
  }
}

// Matrices that lie under one another, and meet the same right operand, are one tall matrix.
void stack_rows(MatmulTask& task) {
  const int last = task.batch.size() - 1;
  const int64_t apart = task.left.strides[last];
  if (task.right.strides[last] != 0 || task.batch[last] == 1) return;
  if (task.rows > 1 && apart != task.rows * row_stride(task.left)) return;
  task.left.strides[last + 1] = apart / task.rows;
  task.rows *= std::exchange(task.batch[last], 1);
  simplify_batch(task);
}

}  // namespace

void execute(GpuQueue& queue, const MatmulTask& original) {
  MatmulTask task = original;
  simplify_batch(task);
  stack_rows(task);
  if (!multiply_by_library(queue, task)) multiply_by_kernel(queue, task);
}

}  // namespace isthmus::gpu
