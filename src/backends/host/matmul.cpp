#include "backends/host/execute.h"
#include "core/error.h"

namespace isthmus::host {

void execute(const MatmulTask&) { fail(RuntimeError, "Matmul is not built yet."); }

}  // namespace isthmus::host
