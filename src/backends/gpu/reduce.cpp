#include "backends/gpu/execute.h"
#include "core/error.h"

namespace isthmus::gpu {

void execute(GpuQueue&, const ReduceTask&) { fail(RuntimeError, "Reduce is not built yet."); }

}  // namespace isthmus::gpu
