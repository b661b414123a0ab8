#include "backends/host/execute.h"
#include "core/error.h"

namespace isthmus::host {

void execute(const CompactTask&) { fail(RuntimeError, "Compact is not built yet."); }

}  // namespace isthmus::host
