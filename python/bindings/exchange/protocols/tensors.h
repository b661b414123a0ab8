// What PyTorch's tensors need beyond DLPack: their memory can move, and autograd counts writes.
// isthmus/_peers/torch.py has the part that is not needed on every call.
#pragma once

#include "bindings/runtime/interpreter.h"
#include "exchange/source.h"

namespace isthmus::python {

// False if the row must look at it: it may hide something, or PyTorch may be recording.
bool is_ordinary_tensor(nb::handle tensor);

// `buffer` views `tensor`. From now on it keeps the memory, whatever happens to the tensor, and our
// writes change the tensor's version. Raises if the tensor reaches past its storage.
void hold_tensor(nb::handle tensor, Buffer& buffer);

// The tensor that `hold_tensor` was given for it. Invalid for any other Buffer.
nb::handle tensor_under(const Buffer& buffer);

// Lets a GPU tensor go as soon as its Buffer does, and leaves the wait to PyTorch's allocator. Or
// each activation of a training step would be held for as long as the host runs ahead.
void release_in_stream_order(const Source& source);

// A tensor over an Array that is vetted for PyTorch. Our later writes change its version.
nb::object export_tensor(const Array& array);

void bind_tensors(nb::module_& module);

}  // namespace isthmus::python
