#include "backends/gpu/execute.h"
#include "core/error.h"

namespace isthmus::gpu {

void execute(GpuQueue&, const MapTask&) { fail(RuntimeError, "Map is not built yet."); }

}  // namespace isthmus::gpu
