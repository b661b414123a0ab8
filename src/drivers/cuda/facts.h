// The Driver's `facts`.
#pragma once

#include "drivers/driver.h"

namespace isthmus::cuda {

IsthmusStatus facts(int32_t device, const char** json);

}  // namespace isthmus::cuda
