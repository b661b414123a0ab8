// Other libraries' streams as Queues.
#pragma once

#include "bindings/objects.h"

namespace isthmus::python {

// `stream` is the Python object that keeps the handle valid, or invalid if nothing has to.
QueuePtr adopt_stream(Device& device, NativeHandle handle, nb::handle stream = {});

}  // namespace isthmus::python
