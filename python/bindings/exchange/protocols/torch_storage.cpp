#include "bindings/exchange/protocols/torch_storage.h"

#include <atomic>
#include <unordered_map>

#include "core/platform/fork.h"

namespace isthmus::python {

// The leading fields of c10::StorageImpl.
struct TorchStorage {
  std::array<void*, 2> counts;  // the virtual table and the reference counts
  const std::byte* data;
  Owner owner;  // c10::DataPtr's deleter and context
  int64_t device;
  int64_t nbytes;
  bool is_symbolic;
  bool is_resizable;
};

namespace {

// The leading fields of c10::TensorImpl.
struct TorchTensor {
  std::array<void*, 2> counts;
  TorchStorage* storage;
};

// It takes the place of a storage's owner, which it releases after the storage and the last view.
struct SharedMemory {
  Owner original;
  std::atomic<int64_t> holders{1};

  static void release(void* context) {
    auto* shared = static_cast<SharedMemory*>(context);
    if (--shared->holders > 0) return;
    shared->original.deleter(shared->original.context);
    delete shared;
  }
};

// Guarded by the interpreter's lock.
struct Probed {
  std::optional<bool> has_known_layout;
  size_t tensor_word = 0;
  // Those of plain host memory, which nothing in PyTorch looks at.
  std::vector<void (*)(void*)> plain_deleters;
};

struct Unresizable {
  ForkSafeMutex mutex;
  std::unordered_map<TorchStorage*, int64_t> views;
  decltype(views)::node_type spare;  // so that a loop of calls allocates none
};

// Those of a tensor's Python object, after the header.
TorchTensor* const* words_of(nb::handle tensor) {
  return reinterpret_cast<TorchTensor* const*>(tensor.ptr() + 1);
}

// A sample is a tensor, with the addresses of its storage and data, its bytes, `resizable()`, and
// its own address.
bool lies_as_expected(nb::handle sample, size_t& tensor_word) {
  const void* tensor = PyLong_AsVoidPtr(sample[5].ptr());
  tensor_word = words_of(sample[0])[0] == tensor ? 0 : 1;  // older releases put a flag first
  if (words_of(sample[0])[tensor_word] != tensor) return false;
  TorchStorage* storage = find_torch_storage(sample[0]);
  return storage == PyLong_AsVoidPtr(sample[1].ptr()) &&
         storage->data == PyLong_AsVoidPtr(sample[2].ptr()) &&
         storage->nbytes == nb::cast<int64_t>(sample[3]) &&
         storage->is_resizable == nb::cast<bool>(sample[4]) &&
         (!storage->is_resizable || storage->owner.context == storage->data);
}

}  // namespace

bool knows_torch_storage() {
  static const Helper sample_tensors("isthmus._peers.torch", "sample_tensors");
  static const Helper warn_of_unknown_storage("isthmus._peers.torch", "warn_of_unknown_storage");
  Probed& probed = immortal<Probed>();
  if (probed.has_known_layout) return *probed.has_known_layout;
  const nb::object samples = sample_tensors();
  bool is_known = true;
  for (const nb::handle sample : samples)
    is_known = is_known && lies_as_expected(sample, probed.tensor_word);
  if (is_known)
    for (const nb::handle sample : samples)
      probed.plain_deleters.push_back(find_torch_storage(sample[0])->owner.deleter);
  probed.has_known_layout = is_known;
  if (!is_known) warn_of_unknown_storage();
  return is_known;
}

TorchStorage* find_torch_storage(nb::handle tensor) {
  return words_of(tensor)[immortal<Probed>().tensor_word]->storage;
}

std::span<const std::byte> bytes_of(const TorchStorage& storage) {
  return {storage.data, storage.data ? static_cast<size_t>(storage.nbytes) : 0};
}

Owner share_memory_of(TorchStorage& storage) {
  if (storage.owner.deleter != SharedMemory::release) {
    if (!storage.owner.context ||
        std::ranges::count(immortal<Probed>().plain_deleters, storage.owner.deleter) == 0)
      return {};
    storage.owner = {SharedMemory::release, new SharedMemory{storage.owner}};
  }
  ++static_cast<SharedMemory*>(storage.owner.context)->holders;
  return storage.owner;
}

bool forbid_resizing(TorchStorage& storage) {
  auto& [mutex, views, spare] = immortal<Unresizable>();
  const std::lock_guard lock(mutex);
  if (!storage.is_resizable) {
    const auto found = views.find(&storage);
    if (found != views.end()) ++found->second;
    return found != views.end();
  }
  if (spare) {
    spare.key() = &storage;
    spare.mapped() = 1;
    views.insert(std::exchange(spare, {}));
  } else {
    views.emplace(&storage, 1);
  }
  storage.is_resizable = false;
  return true;
}

void allow_resizing(TorchStorage& storage) noexcept {
  auto& [mutex, views, spare] = immortal<Unresizable>();
  const std::lock_guard lock(mutex);
  const auto found = views.find(&storage);
  if (found == views.end() || --found->second > 0) return;
  spare = views.extract(found);
  storage.is_resizable = true;
}

}  // namespace isthmus::python
