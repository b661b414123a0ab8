#include "bindings/runtime/sharing.h"

#include "backends/gpu/runtime/shared_pages.h"
#include "bindings/runtime/segment.h"
#include "bindings/types/arguments.h"
#include "core/platform/sharing.h"
#include "core/runtime/registry.h"

namespace isthmus::python {
namespace {

nb::bytes as_bytes(const std::string& value) { return nb::bytes(value.data(), value.size()); }
std::string from_bytes(const nb::bytes& value) { return {value.c_str(), value.size()}; }

nb::object memory_of(const BufferPtr& buffer) {
  if (!buffer) return nb::none();
  return nb::cast(MemoryObject{{buffer, buffer->device().default_queue(), buffer->data(),
                                dense_layout({static_cast<int64_t>(buffer->nbytes())})}});
}

Array allocate_shared(const Placement& placement) {
  Device& device = placement.queue->device();
  if (!device.is_host() && !gpu::can_share(device))
    fail(ValueError,
         "share takes arrays on the host or on CUDA, and this is on {}. Share a copy on the host: "
         "share(x.to_device('cpu')).",
         device);
  if (!device.is_host() && placement.kind != UsmKind::Device)
    fail(ValueError,
         "on {}, processes can share only device memory, and this is {} memory. Share "
         "asarray(x, usm_type='device'), or x.to_device('cpu').",
         device, placement.kind);
  const BufferPtr buffer =
      create_segment(device, placement.kind, placement.layout.size() * itemsize(placement.dtype));
  return {buffer, placement.queue, buffer->data(), placement.layout, placement.dtype};
}

nb::object empty_shared(nb::handle shape_argument, nb::handle dtype_argument) {
  const Dims shape = parse_dims(shape_argument, "shape");
  const DType dtype = require_dtype(dtype_argument);
  checked_size(shape, itemsize(dtype));
  return wrap(allocate_shared(
      {dense_layout(shape), dtype, host_device().default_queue(), UsmKind::Device}));
}

nb::object copy_to_shared(const ArrayObject& source) {
  Array result = allocate_shared(placement_like(source.array));
  copy_into(result, source.array, {"it moves to memory that processes share"});
  return wrap(std::move(result));
}

// Waits for the work on it, since no other process could be ordered after that.
nb::object describe_shared(const ArrayObject& object) {
  const Segment* segment = segment_holding(object.array);
  if (!segment) return nb::none();
  const BufferPtr whole = segment->buffer.lock();
  whole->wait_for_host(Access::Write);
  object.array.buffer->wait_for_host(Access::Write);
  const Device& device = segment->device;
  return nb::make_tuple(
      memory_of(whole), segment->descriptor.number(), as_bytes(segment->name),
      nb::make_tuple(device.info().backend,
                     as_bytes(device.is_host() ? "" : gpu::identity_of(device)),
                     to_text(whole->kind()), whole->nbytes(), segment->mapped_bytes));
}

Device& identified_device(const std::string& backend_name, const std::string& identity) {
  if (backend_name == host_device().info().backend) return host_device();
  Backend* backend = find_backend(backend_name);
  if (!backend || backend->devices().empty())
    fail(RuntimeError, "a shared array is on a {} device, and this process has none. {}",
         backend_name, backend ? backend->why_unavailable() : "");
  for (Device* device : backend->devices())
    if (gpu::can_share(*device) && gpu::identity_of(*device) == identity) return *device;
  fail(RuntimeError,
       "a shared array is on a {} device that this process does not see. Add it to "
       "CUDA_VISIBLE_DEVICES, or share a copy on the host.",
       backend_name);
}

nb::object open_shared(int descriptor, const nb::bytes& name, const std::string& backend,
                       const nb::bytes& identity, nb::handle usm_type, size_t bytes,
                       size_t mapped_bytes) {
  return memory_of(open_segment(identified_device(backend, from_bytes(identity)),
                                parse_usm_kind(usm_type).value_or(UsmKind::Device), bytes,
                                mapped_bytes, from_bytes(name), descriptor));
}

}  // namespace

void bind_sharing(nb::module_& module) {
  module.def("_empty_shared", empty_shared);
  module.def("_copy_to_shared", copy_to_shared);
  module.def("_is_shared", [](const ArrayObject& x) { return !!segment_holding(x.array); });
  module.def("_describe_shared", describe_shared);
  module.def("_find_shared",
             [](const nb::bytes& name) { return memory_of(find_segment(from_bytes(name))); });
  module.def("_open_shared", open_shared);
  // Conda's builds of Python have no os.memfd_create.
  module.def("_create_shared_pages", platform::create_shared_pages);
}

}  // namespace isthmus::python
