// Handing 64-bit data to a library that has only 32-bit types.
#pragma once

#include "exchange/planner.h"

namespace isthmus {

// The 32-bit counterpart of a 64-bit type.
std::optional<DType> narrower(DType dtype);

// The type to hand over for a 64-bit one. Unless the consumer has 64-bit types now, integers narrow
// if every value fits, and anything else raises ValueError.
DType narrow_for(const Consumer& consumer, const Source& source, std::optional<DType> asked);

}  // namespace isthmus
