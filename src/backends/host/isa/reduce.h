// ComputeLoops::find_reduction.
#pragma once

#include "backends/host/compute/loops.h"

namespace isthmus::host::isa {

const ReduceKernel& find_reduction(Reduction reduction, DType dtype);

}  // namespace isthmus::host::isa
