// A Buffer is one piece of memory on one Device, with whatever frees it. Arrays are views of it.
//
// The memory outlives the work queued on it, so dropping the last reference is safe on any thread:
// it never waits and never takes the embedder's lock.
#pragma once

#include <atomic>
#include <memory>

#include "core/device.h"
#include "core/release.h"
#include "core/uses.h"

namespace isthmus {

inline constexpr size_t kDefaultAlignment = 64;

class Buffer {
 public:
  // Uninitialised memory, ready for work on `queue`. If memory has run out it empties the caches,
  // tries once more, and raises MemoryError.
  static std::shared_ptr<Buffer> allocate(Queue& queue, size_t bytes, UsmKind kind,
                                          size_t alignment = kDefaultAlignment);

  // Takes over a Block of `device`.
  Buffer(Device& device, const Block& block, size_t bytes)
      : device_(device), block_(block), bytes_(bytes), foreign_(false) {}
  // Somebody else's memory. It is unowned until `set_owner`.
  Buffer(Device& device, UsmKind kind, std::byte* data, size_t bytes)
      : device_(device), block_{data, bytes, kind}, bytes_(bytes), foreign_(true) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  void set_owner(Owner owner) { owner_ = owner; }

  Device& device() const { return device_; }
  UsmKind kind() const { return block_.kind; }
  std::byte* data() const { return block_.data; }
  size_t nbytes() const { return bytes_; }
  bool is_foreign() const { return foreign_; }
  bool came_zeroed() const { return block_.zeroed; }
  UseLog& uses() { return uses_; }

  // Whether it is the host's own memory, which the host reads at full speed.
  bool lies_on_host() const { return device_.info().uses_host_memory || kind() == UsmKind::Host; }
  bool is_host_accessible() const { return lies_on_host() || kind() == UsmKind::Shared; }
  // Whether host code can read or write it without asking us, so that a call must be done with the
  // memory when it returns.
  bool is_exposed_to_host() const {
    return host_exports_.load() > 0 || (foreign_ && is_host_accessible());
  }
  // Blocks until the host may make the access. A driver's memory may be absent in a forked child.
  void wait_for_host(Access access) {
    if (device_.is_host()) return uses_.wait(access);
    device_.refuse_if_inherited();
    uses_.wait(access);
    if (kind() == UsmKind::Shared) device_.wait_for_shared_memory();
    device_.raise_deferred_error();
  }
  void begin_host_export() { ++host_exports_; }
  void end_host_export() { --host_exports_; }

  // True where read-only is only our caution: the memory came in a capsule too old to say, so it
  // may leave in one.
  bool came_unflagged() const { return came_unflagged_; }
  void set_came_unflagged() { came_unflagged_ = true; }

 private:
  Device& device_;
  Block block_;
  size_t bytes_;
  Owner owner_;
  UseLog uses_;
  std::atomic<int64_t> host_exports_{0};
  bool foreign_;
  bool came_unflagged_ = false;
};

using BufferPtr = std::shared_ptr<Buffer>;

}  // namespace isthmus
