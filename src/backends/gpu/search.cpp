#include "backends/gpu/execute.h"
#include "core/error.h"

namespace isthmus::gpu {

void execute(GpuQueue&, const SearchTask&) { fail(RuntimeError, "Search is not built yet."); }

}  // namespace isthmus::gpu
