#include "backends/gpu/execute.h"
#include "core/error.h"

namespace isthmus::gpu {

void execute(GpuQueue&, const GatherTask&) { fail(RuntimeError, "Gather is not built yet."); }
void execute(GpuQueue&, const ScatterTask&) { fail(RuntimeError, "Scatter is not built yet."); }

}  // namespace isthmus::gpu
