#include "backends/host/copy.h"

namespace isthmus::host {
namespace {

void copy_from_axis(const CopyTask& task, int axis, std::byte* dst, const std::byte* src) {
  const int64_t dst_size = itemsize(task.dst.dtype);
  if (axis == task.shape.size()) {
    std::memcpy(dst, Scalar(task.src.dtype, src).cast(task.dst.dtype).bytes(), dst_size);
    return;
  }
  for (int64_t i = 0; i < task.shape[axis]; ++i)
    copy_from_axis(task, axis + 1, dst + i * task.dst.strides[axis] * dst_size,
                   src + i * task.src.strides[axis] * itemsize(task.src.dtype));
}

}  // namespace

void copy(const CopyTask& task, CopyOptions) {
  copy_from_axis(task, 0, task.dst.data, task.src.data);
}

std::string_view instruction_set() { return "baseline"; }

}  // namespace isthmus::host
