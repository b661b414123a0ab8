// A Lease lends an Array's memory to another library, for as long as it lives.
#pragma once

#include "core/array.h"
#include "exchange/dlpack_abi.h"

namespace isthmus {

class Lease {
 public:
  // Waits for pending work. Until the Lease ends, every call finishes with this memory on return.
  static std::unique_ptr<Lease> to_host(const Array& array);
  // Makes the consumer's stream, if it names one, wait for pending work. Once the Lease ends, the
  // memory is reused only after whatever the device's streams hold by then.
  static std::unique_ptr<Lease> to_device(const Array& array, std::optional<NativeHandle> stream);

  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  const Array& array() const { return array_; }

 private:
  Lease(Array array, bool on_host) : array_(std::move(array)), on_host_(on_host) {}

  Array array_;
  bool on_host_;
};

// Where other libraries see an Array: page-locked memory on the CPU, managed memory on its GPU.
inline bool appears_on_host(const Array& array) {
  return array.device().is_host() || array.usm_kind() == UsmKind::Host;
}
dlpack::Location location_of(const Array& array);

// The same elements, with ordinary strides on the axes of length 0 or 1, where consumers differ.
Dims exported_strides(const Layout& layout);

// For a consumer's deleter, on any thread: lets go of the owners that its export was keeping.
void release_owners_now() noexcept;

}  // namespace isthmus
