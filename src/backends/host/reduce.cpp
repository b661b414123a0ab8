#include "backends/host/execute.h"
#include "core/error.h"

namespace isthmus::host {

void execute(const ReduceTask&) { fail(RuntimeError, "Reduce is not built yet."); }

}  // namespace isthmus::host
