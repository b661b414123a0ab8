#include "ops/creation.h"

#include "core/registry.h"
#include "core/task.h"

namespace isthmus {

Array full(const Placement& placement, const Scalar& value) {
  const Scalar element = value.cast(placement.dtype);
  Array result = placement.allocate();
  fill_new(result, element);
  return result;
}

Array ramp(const Placement& placement, const Scalar& start, const Scalar& step) {
  check_cast(start.dtype(), placement.dtype, Casting::Unsafe);
  Array result = placement.allocate();
  if (start.dtype() == DType::Float64 && !result.device().info().has_float64) {
    const Placement on_host{placement.layout, placement.dtype, host_device().default_queue()};
    copy_into(result, ramp(on_host, start, step), {"only the host can count in float64"});
  } else if (result.size() > 0) {
    result.queue->submit(RampTask{result.size(), result.operand(), start, step});
  }
  return result;
}

}  // namespace isthmus
