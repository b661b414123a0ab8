#include "backends/host/execute.h"
#include "core/error.h"

namespace isthmus::host {

void execute(const SearchTask&) { fail(RuntimeError, "Search is not built yet."); }

}  // namespace isthmus::host
