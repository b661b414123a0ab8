#include "backends/host/execute.h"
#include "core/error.h"

namespace isthmus::host {

void execute(const SortTask&) { fail(RuntimeError, "Sort is not built yet."); }

}  // namespace isthmus::host
