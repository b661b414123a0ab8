#include "backends/gpu/execute.h"
#include "core/error.h"

namespace isthmus::gpu {

void execute(GpuQueue&, const ScanTask&) { fail(RuntimeError, "Scan is not built yet."); }

}  // namespace isthmus::gpu
