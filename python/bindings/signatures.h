// inspect.signature for the bindings, which nanobind would show as (*args, **kwargs).
#pragma once

#include "bindings/interpreter.h"

namespace isthmus::python {

void bind_signatures(nb::module_& module);

}  // namespace isthmus::python
