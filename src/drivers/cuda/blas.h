// Matrix products by cuBLAS, which is opened on first use.
#pragma once

#include "drivers/driver.h"

namespace isthmus::cuda {

// The Driver's entry.
IsthmusStatus gemm(int32_t device, IsthmusStream stream, const IsthmusGemm* gemm);

}  // namespace isthmus::cuda
