// The two ways to multiply matrices. Both take a Task whose batch is simplified and has an axis.
#pragma once

#include "backends/gpu/gpu_queue.h"

namespace isthmus::gpu {

// By the Driver's `gemm`. False if it has none for this product.
bool multiply_by_library(GpuQueue& queue, const MatmulTask& task);

void multiply_by_kernel(GpuQueue& queue, const MatmulTask& task);

// The strides that follow the batch's.
inline int64_t row_stride(const Operand& matrices) { return matrices.strides.end()[-2]; }
inline int64_t column_stride(const Operand& matrices) { return matrices.strides.back(); }

}  // namespace isthmus::gpu
