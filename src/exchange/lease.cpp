#include "exchange/lease.h"

#include <cstdlib>

#include "core/embedder.h"

namespace isthmus {

std::unique_ptr<Lease> Lease::to_host(const Array& array) {
  std::unique_ptr<Lease> lease(new Lease(array, true));
  array.buffer->begin_host_export();
  array.buffer->uses().wait(Access::Write);
  return lease;
}

std::unique_ptr<Lease> Lease::to_device(const Array& array, std::optional<NativeHandle> stream) {
  if (stream) {
    for (const Use& use : array.buffer->uses().conflicts(Access::Write)) {
      if (&use.queue->device() == &array.device())
        use.queue->make_native_wait(*stream, use.ticket);
      else
        use.queue->wait(use.ticket);
    }
  }
  return std::unique_ptr<Lease>(new Lease(array, false));
}

Lease::~Lease() {
  if (on_host_) {
    array_.buffer->end_host_export();
  } else {
    Queue& all = *array_.device().all_streams();
    array_.buffer->uses().note(all, all.mark(), Access::Write);
  }
}

dlpack::Location location_of(const Array& array) {
  if (appears_on_host(array)) return {};
  return {array.device().info().dlpack_type, array.device().info().index};
}

Dims exported_strides(const Layout& layout) {
  if (layout.is_c_contiguous()) return dense_layout(layout.shape).strides;
  Dims strides = layout.strides;
  for (int axis = layout.rank() - 1; axis >= 0; --axis) {
    const bool is_last = axis == layout.rank() - 1;
    if (layout.shape[axis] == 1)
      strides[axis] = is_last ? 1 : std::abs(strides[axis + 1]) * layout.shape[axis + 1];
  }
  return strides;
}

void release_owners_now() noexcept {
  if (has_releases_due()) embedder.drain_from_any_thread();
}

}  // namespace isthmus
