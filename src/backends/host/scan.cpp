#include "backends/host/execute.h"
#include "core/error.h"

namespace isthmus::host {

void execute(const ScanTask&) { fail(RuntimeError, "Scan is not built yet."); }

}  // namespace isthmus::host
