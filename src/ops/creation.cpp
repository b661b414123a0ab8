#include "ops/creation.h"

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
  if (result.size() > 0)
    result.queue->submit(RampTask{result.size(), result.operand(), start, step});
  return result;
}

}  // namespace isthmus
