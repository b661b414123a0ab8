// The Driver for NVIDIA GPUs. Work runs in each device's primary context, as other libraries' does,
// and the caller's current context is restored.
#pragma once

#include "drivers/driver.h"

namespace isthmus::cuda {

// Opens nothing: the table's `start` does.
const IsthmusDriver& driver();

}  // namespace isthmus::cuda
