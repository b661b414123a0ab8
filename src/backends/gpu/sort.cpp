#include "backends/gpu/execute.h"
#include "core/error.h"

namespace isthmus::gpu {

void execute(GpuQueue&, const SortTask&) { fail(RuntimeError, "Sort is not built yet."); }

}  // namespace isthmus::gpu
