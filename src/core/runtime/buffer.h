// A Buffer is one piece of memory on one Device, with whatever frees it. Arrays are views of it.
//
// The memory outlives the work queued on it, so dropping the last reference is safe on any thread:
// it never takes the embedder's lock, and waits only where a foreign deleter could.
#pragma once

#include <atomic>
#include <memory>

#include "core/runtime/device.h"
#include "core/runtime/release.h"
#include "core/runtime/supplier.h"
#include "core/runtime/uses.h"

namespace isthmus {

inline constexpr size_t kDefaultAlignment = 64;

struct Array;

// Is told of our writes to a Buffer, for example so that PyTorch's autograd sees them.
class WriteObserver {
 public:
  virtual ~WriteObserver() = default;
  // Called on the writing thread, which holds no lock of ours.
  virtual void before_write(const Array& dst) = 0;
  // Called once, by the Buffer's destructor, so it must not wait or take the embedder's lock.
  virtual void detach() noexcept = 0;
};

class Buffer {
 public:
  // Uninitialised memory, ready for work on `queue`. If memory has run out it empties the caches,
  // tries once more, and raises MemoryError.
  static std::shared_ptr<Buffer> allocate(Queue& queue, size_t bytes, UsmKind kind,
                                          size_t alignment = kDefaultAlignment);
  // The same, but from the current Supplier if that serves. `form` may be null.
  static std::shared_ptr<Buffer> for_array(Queue& queue, size_t bytes, UsmKind kind,
                                           const ArrayForm* form) {
    if (Supplier::current() && kind == UsmKind::Device && !queue.device().is_host()) [[unlikely]]
      return from_supplier(queue, bytes, form);
    return allocate(queue, bytes, kind);
  }

  // Host memory for one element, in the same allocation as the Buffer itself.
  static std::shared_ptr<Buffer> for_element(Device& host);
  // Reuses a Buffer from `for_element` for another element. Nothing else may hold or use it.
  void reuse_for_element(UsmKind kind, size_t bytes) {
    allocation_.kind = kind;
    bytes_ = bytes;
  }
  bool is_for_element() const { return origin_ == Origin::Element; }

  // Takes ownership of an Allocation of `device`.
  Buffer(Device& device, const Allocation& allocation, size_t bytes)
      : device_(device), allocation_(allocation), bytes_(bytes), origin_(Origin::Device) {}
  // Somebody else's memory. It is unowned until `set_owner`.
  Buffer(Device& device, UsmKind kind, std::byte* data, size_t bytes)
      : device_(device), allocation_{data, bytes, kind}, bytes_(bytes), origin_(Origin::Foreign) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  // Returns the previous owner.
  Owner set_owner(Owner owner) { return std::exchange(owner_, owner); }

  Device& device() const { return device_; }
  UsmKind kind() const { return allocation_.kind; }
  std::byte* data() const { return allocation_.data; }
  size_t nbytes() const { return bytes_; }
  bool is_foreign() const { return origin_ == Origin::Foreign; }
  // Whether it only stands for memory that a fused function has yet to compute.
  bool is_promise() const { return origin_ == Origin::Promise; }
  // Null unless a Supplier made the memory. It then counts as ours, until it is exported.
  Supply* supply() const {
    return origin_ == Origin::Supplier ? static_cast<Supply*>(owner_.context) : nullptr;
  }
  bool came_zeroed() const { return allocation_.zeroed; }
  UseLog& uses() { return uses_; }

  // Whether it is the host's own memory, which the host reads at full speed.
  bool lies_on_host() const { return device_.info().uses_host_memory || kind() == UsmKind::Host; }
  bool is_host_accessible() const { return lies_on_host() || kind() == UsmKind::Shared; }
  // Whether host code can read, write or free it without asking us, so that a call must be done
  // with the memory when it returns.
  bool is_exposed_to_host() const {
    return host_exports_.load() > 0 || (is_foreign() && is_host_accessible()) || is_for_element() ||
           is_wanted_back_;
  }
  // For an owner that reuses the memory as soon as nothing views it, as JAX's donation does. Calls
  // then finish with the memory before they return.
  void set_wanted_back() { is_wanted_back_ = true; }
  // For an owner whose next use of the memory follows all work on this stream. Its release then
  // waits only for other streams.
  void set_reused_on(NativeHandle stream) { reused_on_ = stream; }
  // Blocks until the host may make the access. A driver's memory may be absent in a forked child.
  // Raises if its values came from a bad index, unless the host is about to overwrite them all.
  void wait_for_host(Access access, bool overwrites = false) {
    if (device_.is_host()) return uses_.wait(access);
    device_.refuse_if_inherited();
    if (!overwrites) uses_.verify();
    uses_.wait(access);
    if (kind() == UsmKind::Shared) device_.wait_for_shared_memory();
    device_.raise_deferred_error();
    if (overwrites) uses_.replace_checks({});
  }
  void begin_host_export() { ++host_exports_; }
  void end_host_export() { --host_exports_; }

  // True if the memory came in a DLPack capsule too old to have a read-only flag. We treat it as
  // read-only out of caution, but it may be exported in such a capsule again.
  bool came_unflagged() const { return came_unflagged_; }
  void set_came_unflagged() { came_unflagged_ = true; }

  // Whether its owner promises that it never changes, as `bytes` and Arrow do.
  bool is_immutable() const { return immutable_; }
  void set_immutable() { immutable_ = true; }

  // Every write to an existing Array begins with this.
  void begin_write(const Array& dst) {
    count_write();
    if (WriteObserver* watching = observer()) watching->before_write(dst);
  }
  // As begin_write, for a Buffer without an observer.
  void count_write() { writes_.store(writes() + 1, std::memory_order_relaxed); }
  // Whether another library can write to it without our knowing.
  bool may_change_unseen() const { return is_foreign() || uses_.is_exported(); }
  // A counter of our writes.
  uint32_t writes() const { return writes_.load(std::memory_order_relaxed); }
  WriteObserver* observer() const { return observer_.load(std::memory_order_acquire); }
  // May be called at most once.
  void set_observer(WriteObserver* observer) {
    observer_.store(observer, std::memory_order_release);
  }

  // The mark of the fused call that has it as an argument. See Recording::trust.
  uint32_t trust_mark = 0;

 protected:
  enum class Origin : uint8_t { Device, Supplier, Foreign, Element, Promise };

  Buffer(Device& device, const Allocation& allocation, Origin origin)
      : device_(device), allocation_(allocation), bytes_(allocation.capacity), origin_(origin) {}

 private:
  static std::shared_ptr<Buffer> from_supplier(Queue& queue, size_t bytes, const ArrayForm* form);

  Device& device_;
  Allocation allocation_;
  size_t bytes_;
  Owner owner_;
  std::optional<NativeHandle> reused_on_;
  UseLog uses_;
  std::atomic<int64_t> host_exports_{0};
  std::atomic<WriteObserver*> observer_{nullptr};
  std::atomic<uint32_t> writes_{0};
  Origin origin_;
  bool immutable_ = false;
  bool is_wanted_back_ = false;
  bool came_unflagged_ = false;
};

using BufferPtr = std::shared_ptr<Buffer>;

}  // namespace isthmus
