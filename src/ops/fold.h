// From a Formula to a ReduceTask or a ScanTask. The value has a type that the Reduction takes.
#pragma once

#include "ops/reductions.h"

namespace isthmus {

// `divisor` is as in ReduceTask; the result is NaN unless it is positive.
Array reduce(Formula& formula, Term value, Reduction reduction, DType dtype, const Reducing& how,
             double divisor = 1);

// The Formula has at least one axis, and `how` names one.
Array scan(Formula& formula, Term value, Reduction reduction, DType dtype, const Scanning& how);

}  // namespace isthmus
