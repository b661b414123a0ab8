#include "bindings/exchange/protocols/tensors.h"

#include "bindings/exchange/protocols/protocols.h"
#include "bindings/exchange/protocols/torch_storage.h"
#include "bindings/exchange/supply.h"
#include "bindings/fusion/fused_call.h"
#include "graph/views/overlap.h"

namespace isthmus::python {
namespace {

const Helper tensor_class("torch", "Tensor");
const Helper parameter_class("torch.nn", "Parameter");
const Helper increment_version("torch._C", "_increment_version");

// An extension may write without the interpreter's lock.
template <class Action>
void with_interpreter(Action action) {
  if (!Py_IsInitialized()) return;
  const PyGILState_STATE state = surviving_exit(PyGILState_Ensure);
  const auto release = [](const PyGILState_STATE* held) { PyGILState_Release(*held); };
  const std::unique_ptr<const PyGILState_STATE, decltype(release)> guard(&state, release);
  action();
}

// The owner of a Buffer that views a tensor.
class HeldTensor final : public WriteObserver {
 public:
  HeldTensor(nb::handle tensor, TorchStorage* storage)
      : tensor_(nb::borrow(tensor)),
        storage_address_(reinterpret_cast<uintptr_t>(storage)),
        memory_(storage ? share_memory_of(*storage) : Owner{}) {
    if (memory_.deleter) return;
    static const Name kStorage("untyped_storage");
    storage_ = checked(PyObject_CallMethodNoArgs(tensor.ptr(), kStorage.get().ptr()));
    is_allocators_ = storage && forbid_resizing(*storage);
    unresizable_ = storage;
  }
  HeldTensor(const HeldTensor&) = delete;
  HeldTensor& operator=(const HeldTensor&) = delete;
  ~HeldTensor() override {
    if (memory_.deleter) memory_.deleter(memory_.context);
  }

  nb::handle tensor() const { return tensor_; }
  // Whether its memory is known to come from an allocator of PyTorch's, which only then resizes it.
  bool is_allocators() const { return is_allocators_; }

  void before_write(const Array& /*dst*/) override {
    with_interpreter([&] {
      increment_version(nb::make_tuple(tensor_));
      if (FusedCall* call = FusedCall::current()) ++call->tensor_writes[storage_address_];
    });
  }

  // Not at the release, which may come later: FSDP frees a storage right after its last use.
  void detach() noexcept override {
    if (unresizable_) allow_resizing(*unresizable_);
  }

 private:
  nb::object tensor_;
  uintptr_t storage_address_;
  Owner memory_;
  // Where the memory cannot be shared.
  nb::object storage_;
  TorchStorage* unresizable_ = nullptr;
  bool is_allocators_ = false;
};

// The tensors that were made over any other Buffer. Guarded by the interpreter's lock.
class LentTensors final : public WriteObserver {
 public:
  // A tensor keeps the Buffer alive, so nothing here may keep a tensor alive.
  void add(nb::handle tensor, Array region) {
    static const Helper follow_version("isthmus._peers.torch", "follow_version");
    nb::object follower = follow_version(tensor);
    if (follower.is_none()) return;
    if (loans_.size() >= sweep_at_) sweep();
    region.buffer = nullptr;
    loans_.push_back({std::move(region), follower[0], follower[1]});
    is_empty_ = false;
  }

  void before_write(const Array& dst) override {
    if (is_empty_) return;
    with_interpreter([&] {
      sweep();
      nb::list written;
      for (const Loan& loan : loans_) {
        Array region = loan.region;
        region.buffer = dst.buffer;
        if (overlap(region, dst)) written.append(loan.version);
      }
      if (!written.empty()) increment_version(written);
    });
  }

  void detach() noexcept override {
    release_after({[](void* self) { delete static_cast<LentTensors*>(self); }, this});
  }

 private:
  struct Loan {
    Array region;
    nb::object weak_storage;
    nb::object version;  // an empty tensor with the same version counter
  };

  void sweep() {
    std::vector<Loan> alive;
    for (Loan& loan : loans_)
      if (!loan.weak_storage().is_none()) alive.push_back(std::move(loan));
    // Dropping a tensor may let another thread run, so the list is whole again before that.
    loans_.swap(alive);
    sweep_at_ = 2 * loans_.size() + 8;
    is_empty_ = loans_.empty();
  }

  std::vector<Loan> loans_;
  size_t sweep_at_ = 8;
  std::atomic<bool> is_empty_{true};
};

// Tracers and make_fx cannot see our work. Nor can forward-mode differentiation.
bool may_be_recording() {
  static const Helper is_tracing("torch._C", "_is_tracing");
  static const Helper has_function_mode("torch._C", "_is_torch_function_mode_enabled");
  static const Helper forward_mode("torch.autograd.forward_ad", "__dict__");
  static const Name kLevel("_current_level");
  PyObject* level = PyDict_GetItem(forward_mode.get().ptr(), kLevel.get().ptr());
  return !level || PyLong_AsLong(level) >= 0 ||
         checked(PyObject_CallNoArgs(is_tracing.get().ptr())).ptr() != Py_False ||
         checked(PyObject_CallNoArgs(has_function_mode.get().ptr())).ptr() != Py_False;
}

const dlpack::ExchangeTable* torch_table() {
  static const dlpack::ExchangeTable* table = nullptr;
  if (!table) table = find_exchange_table(tensor_class.get());
  return table;
}

// Invalid unless the memory is from PyTorch's allocator.
nb::object reclaim_tensor(const Array& array) {
  Buffer& buffer = *array.buffer;
  auto* supply = static_cast<PeerSupply*>(buffer.supply());
  if (!supply || buffer.observer() != supply->observer.get() ||
      !supply->whole.type().is(tensor_class.get()))
    return {};
  nb::object tensor = return_to_supplier(array, supply->supplier);
  const dlpack::ExchangeTable* table = torch_table();
  if (table) array.device().follow_captures_of(table->current_stream);
  if (!supply->is_shared || buffer.observer()) return tensor;
  TorchStorage* storage = knows_torch_storage() ? find_torch_storage(supply->whole) : nullptr;
  supply->observer = std::make_unique<HeldTensor>(supply->whole, storage);
  buffer.set_observer(supply->observer.get());
  if (table) buffer.uses().set_sharers_current_stream(table->current_stream);
  return tensor;
}

nb::object make_tensor(const Array& array) {
  static const Helper from_dlpack("torch", "from_dlpack");
  const dlpack::ExchangeTable* table = torch_table();
  return table && table->to_object ? export_by_table(*table, array)
                                   : from_dlpack(wrap(Array(array), true));
}

}  // namespace

bool is_ordinary_tensor(nb::handle tensor) {
  static const Name kRequiresGrad("requires_grad");
  static const Helper is_grad_enabled("torch", "is_grad_enabled");
  static const Name kIsNegated("is_neg");
  if ((!tensor.type().is(tensor_class.get()) && !tensor.type().is(parameter_class.get())) ||
      may_be_recording() || !knows_torch_storage())
    return false;
  const TorchStorage* storage = find_torch_storage(tensor);
  return storage && !bytes_of(*storage).empty() &&
         (nb::getattr(tensor, kRequiresGrad.get()).ptr() == Py_False ||
          is_grad_enabled().ptr() == Py_False) &&
         checked(PyObject_CallMethodNoArgs(tensor.ptr(), kIsNegated.get().ptr())).ptr() == Py_False;
}

void hold_tensor(nb::handle tensor, Buffer& buffer) {
  if (!buffer.is_foreign() || buffer.observer()) return;
  TorchStorage* storage = knows_torch_storage() ? find_torch_storage(tensor) : nullptr;
  if (storage && buffer.nbytes() > 0) {
    const std::span<const std::byte> bytes = bytes_of(*storage);
    if (buffer.data() < bytes.data() ||
        buffer.data() + buffer.nbytes() > bytes.data() + bytes.size())
      fail(BufferError,
           "the tensor reaches past its storage of {} bytes, which was resized or freed. Restore "
           "the storage first.",
           bytes.size());
  }
  auto* held = new HeldTensor(tensor, storage);
  buffer.set_observer(held);
  // A capsule's reference would only keep torch.utils.swap_tensors from working.
  release_after(
      buffer.set_owner({[](void* self) { delete static_cast<HeldTensor*>(self); }, held}));
}

nb::handle tensor_under(const Buffer& buffer) {
  const auto* held = dynamic_cast<const HeldTensor*>(buffer.observer());
  return held ? held->tensor() : nb::handle();
}

void release_in_stream_order(const Source& source) {
  static const Helper record_stream("isthmus._peers.torch_allocator", "record_stream");
  Buffer& buffer = *source.array.buffer;
  const DeviceInfo& device = buffer.device().info();
  if (!buffer.is_foreign() || buffer.is_host_accessible() || device.dlpack_type != dlpack::kCuda ||
      source.owner_stream != source.array.queue->native_handle())
    return;
  const auto* held = dynamic_cast<const HeldTensor*>(buffer.observer());
  if (!held || !held->is_allocators()) return;
  record_stream(held->tensor(), device.index, *source.owner_stream);
  buffer.set_reused_on(*source.owner_stream);
}

nb::object export_tensor(const Array& array) {
  static const Helper with_version_of("isthmus._peers.torch", "with_version_of");
  if (nb::object own = reclaim_tensor(array); own.is_valid()) return own;
  Buffer& buffer = *array.buffer;
  const bool is_ours_too = array.buffer.use_count() > 1;
  nb::object tensor = make_tensor(array);
  if (const auto* held = dynamic_cast<HeldTensor*>(buffer.observer()))
    return with_version_of(held->tensor(), tensor);
  if (is_ours_too) {
    if (!buffer.observer()) buffer.set_observer(new LentTensors);
    static_cast<LentTensors*>(buffer.observer())->add(tensor, array);
  }
  return tensor;
}

void bind_tensors(nb::module_& module) {
  module.def("note_write", [](const ArrayObject& x) { x.array.buffer->begin_write(x.array); });
  // Some operations write to an operand without saying so, as batch_norm does.
  module.def("run_work_on", [](nb::handle tensor) {
    FusedCall* call = FusedCall::current();
    if (!call) return;
    const bool is_known = knows_torch_storage();
    const TorchStorage* storage = is_known ? find_torch_storage(tensor) : nullptr;
    if (!is_known || (storage && call->recording.touches(bytes_of(*storage), Access::Write)))
      call->recording.run(Break::SharedMemory);
  });
  module.def("export_tensor",
             [](const ArrayObject& vetted) { return export_tensor(vetted.array); });
}

}  // namespace isthmus::python
