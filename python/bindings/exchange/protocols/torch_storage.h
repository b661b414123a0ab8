// Keeping the memory of a PyTorch storage while an Array views it.
//
// A reference to a tensor or its storage is not enough: resize_ and share_memory_ free the memory
// under both, and Python has no call that stops them. So this reaches into c10::StorageImpl, but
// only after tensors with known contents have shown that its fields lie where we expect them.
#pragma once

#include "bindings/runtime/interpreter.h"

namespace isthmus::python {

struct TorchStorage;

// The first call checks the layout. If that is unknown, it warns, and all calls give false.
bool knows_torch_storage();
// Null if the tensor has no storage. Only for a known layout.
TorchStorage* find_torch_storage(nb::handle tensor);
std::span<const std::byte> bytes_of(const TorchStorage& storage);

// Makes the caller a co-owner of the memory, which the storage may then give up. That takes a
// deleter of our own, so the Owner is empty for memory that PyTorch recognises by its deleter: that
// of a GPU, and page-locked and shared memory.
Owner share_memory_of(TorchStorage& storage);

// Between these, resize_ raises, as after Tensor.numpy(). They nest, and need no interpreter. The
// first returns whether the storage is resizable otherwise.
bool forbid_resizing(TorchStorage& storage);
void allow_resizing(TorchStorage& storage) noexcept;

}  // namespace isthmus::python
