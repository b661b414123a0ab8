#include "backends/gpu/execute.h"
#include "core/error.h"

namespace isthmus::gpu {

void execute(GpuQueue&, const CompactTask&) { fail(RuntimeError, "Compact is not built yet."); }

}  // namespace isthmus::gpu
