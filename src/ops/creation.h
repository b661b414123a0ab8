// New Arrays.
#pragma once

#include "ops/copy.h"

namespace isthmus {

Array full(const Placement& placement, const Scalar& value);

// A one-axis array of start + i * step. The scalars are as RampTask takes them.
Array ramp(const Placement& placement, const Scalar& start, const Scalar& step);

}  // namespace isthmus
