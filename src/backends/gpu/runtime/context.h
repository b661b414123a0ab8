// One device of a Driver, with its statuses turned into exceptions.
#pragma once

#include <string>
#include <utility>

#include "core/platform/fork.h"
#include "core/runtime/embedder.h"
#include "core/runtime/registry.h"
#include "core/types/dtype.h"
#include "core/types/error.h"
#include "drivers/driver.h"
#include "drivers/graph_entries.h"
#include "drivers/pool_entries.h"

namespace isthmus::gpu {

// The Driver's name for a complex type, or a float of 16 bits or more.
constexpr IsthmusNumberType number_type(DType dtype) {
  switch (dtype) {
    case DType::Float16: return kIsthmusFloat16;
    case DType::BFloat16: return kIsthmusBFloat16;
    case DType::Float32: return kIsthmusFloat32;
    case DType::Float64: return kIsthmusFloat64;
    case DType::Complex64: return kIsthmusComplex64;
    default: return kIsthmusComplex128;
  }
}

// Why a back end that was started before a fork cannot be used in the child.
std::string fork_explanation(std::string_view backend);

// Raises the exception that goes with the status, with the driver's own words. `where` names the
// device or the back end.
[[noreturn]] void raise_failure(const IsthmusDriver& driver, IsthmusStatus status,
                                std::string_view where);

// The driver cannot do this while a graph is being captured. The device itself is sound.
class CaptureError : public Error {
 public:
  explicit CaptureError(const std::string& message) : Error(RuntimeError, message) {}
};

class Context {
 public:
  Context(const IsthmusDriver& driver, int32_t device, std::string label)
      : driver_(driver), device_(device), label_(std::move(label)) {
    if (driver.parameter_bytes) call(&IsthmusDriver::parameter_bytes, &parameter_bytes_);
  }

  const IsthmusDriver& driver() const { return driver_; }
  int32_t ordinal() const { return device_; }
  const std::string& label() const { return label_; }
  // The most bytes that a kernel's argument structure may take beside this many pointers.
  int64_t argument_bytes_beside(size_t pointers) const {
    return static_cast<int64_t>((parameter_bytes_ / sizeof(void*) - pointers) * sizeof(void*));
  }

  // Then a group of threads may wait for an earlier one. SYCL promises no such thing.
  bool starts_groups_in_order() const { return driver_.sycl == nullptr; }
  // Whether it was made by a parent of this process.
  bool is_inherited() const { return generation_ != fork_generation(); }
  void refuse_if_inherited() const {
    if (is_inherited()) [[unlikely]]
      raise_inherited();
  }

  // Raises CaptureError, which leaves the capture intact.
  void refuse_if_capturing(IsthmusStream stream) const {
    if (driver_.admit_work && stream != ISTHMUS_ALL_STREAMS)
      call(&IsthmusDriver::admit_work, stream);
  }

  // Calls an entry of the table on this device.
  template <class Entry, class... Arguments>
  void call(Entry entry, Arguments... arguments) const {
    call_unless(kIsthmusOk, entry, arguments...);
  }
  // As `call`, but returns false instead of raising if the status is `answer`.
  template <class Entry, class... Arguments>
  bool call_unless(IsthmusStatus answer, Entry entry, Arguments... arguments) const {
    refuse_if_inherited();
    const BlockingScope blocking(may_always_block());
    const IsthmusStatus status = find(entry)(device_, arguments...);
    if (status == kIsthmusOk) return true;
    if (status != answer) raise_failure(driver_, status, label_);
    return false;
  }
  // For destructors. It skips objects of a parent process, and ignores failures.
  template <class Entry, class... Arguments>
  void dispose(Entry entry, Arguments... arguments) const noexcept {
    if (is_inherited()) return;
    const BlockingScope blocking(may_always_block());
    find(entry)(device_, arguments...);
  }

 private:
  template <class Function>
  Function find(Function IsthmusDriver::* entry) const {
    return driver_.*entry;
  }
  template <class Function>
  Function find(Function IsthmusRawEntries::* entry) const {
    return driver_.raw->*entry;
  }
  template <class Function>
  Function find(Function IsthmusPoolEntries::* entry) const {
    return driver_.pool->*entry;
  }
  template <class Function>
  Function find(Function IsthmusGraphEntries::* entry) const {
    return driver_.graphs->*entry;
  }
  // Any SYCL call may wait for another library's host task, which may want the embedder's lock.
  bool may_always_block() const { return driver_.sycl != nullptr; }
  [[noreturn]] void raise_inherited() const;

  const IsthmusDriver& driver_;
  int32_t device_;
  uint32_t generation_ = fork_generation();
  std::string label_;
  uint32_t parameter_bytes_ = 4096;
};

// Owns one of the driver's events.
class Fence {
 public:
  Fence(const Context& context, IsthmusEvent event) : context_(context), event_(event) {}
  Fence(const Fence&) = delete;
  Fence& operator=(const Fence&) = delete;
  ~Fence() { context_.dispose(&IsthmusDriver::destroy_event, event_); }

  const Context& context() const { return context_; }
  IsthmusEvent event() const { return event_; }
  bool is_done() const;
  void wait() const;

 private:
  const Context& context_;
  IsthmusEvent event_;
};

// Code, streams, handles and plans take device memory outside the pools. If `attempt` runs out of
// memory, this empties the caches and tries once more. A failed attempt must leave nothing done. Do
// not call this under a lock.
template <class Attempt>
auto retry_if_out_of_memory(const Attempt& attempt) {
  try {
    return attempt();
  } catch (const Error& error) {
    if (error.kind() != MemoryError) throw;
  }
  make_room_on_devices();
  return attempt();
}

}  // namespace isthmus::gpu
