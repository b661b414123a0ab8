#include "backends/host/fill.h"

#include "backends/host/copy.h"

namespace isthmus::host {

void fill(const FillTask& task) {
  auto* value = const_cast<std::byte*>(task.value.bytes());
  copy({task.shape, task.dst, {value, task.dst.dtype, Dims(task.shape.size()), nullptr}});
}

void ramp(const RampTask& task) {
  const int64_t size = itemsize(task.dst.dtype);
  for (int64_t i = 0; i < task.size; ++i) {
    const Scalar value =
        task.start.dtype() == DType::Int64
            ? Scalar(static_cast<int64_t>(task.start.as<uint64_t>() + i * task.step.as<uint64_t>()))
            : Scalar(task.start.as<double>() + static_cast<double>(i) * task.step.as<double>());
    std::memcpy(task.dst.data + i * size, value.cast(task.dst.dtype).bytes(), size);
  }
}

}  // namespace isthmus::host
