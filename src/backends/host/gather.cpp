#include "backends/host/execute.h"
#include "core/error.h"

namespace isthmus::host {

void execute(const GatherTask&) { fail(RuntimeError, "Gather is not built yet."); }
void execute(const ScatterTask&) { fail(RuntimeError, "Scatter is not built yet."); }

}  // namespace isthmus::host
