#include "backends/gpu/execute.h"
#include "core/error.h"

namespace isthmus::gpu {

void execute(GpuQueue&, const MatmulTask&) { fail(RuntimeError, "Matmul is not built yet."); }

}  // namespace isthmus::gpu
