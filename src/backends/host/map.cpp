#include "backends/host/execute.h"
#include "core/error.h"

namespace isthmus::host {

void execute(const MapTask&) { fail(RuntimeError, "Map is not built yet."); }

}  // namespace isthmus::host
