#include "bindings/sycl.h"

#include "backends/gpu/sycl.h"
#include "bindings/objects.h"

namespace isthmus::python {
namespace {

constexpr const char* kQueueName = "SyclQueueRef";
constexpr const char* kContextName = "SyclContextRef";
const Name kGetCapsule("_get_capsule");

const void* pointee(nb::handle capsule, const char* name) {
  return PyCapsule_IsValid(capsule.ptr(), name) ? PyCapsule_GetPointer(capsule.ptr(), name)
                                                : nullptr;
}

}  // namespace

bool is_sycl_object(nb::handle object) {
  return PyCapsule_CheckExact(object.ptr()) || find_attribute(object, kGetCapsule).is_valid();
}

Destination parse_sycl_object(nb::handle object) {
  const nb::object capsule = PyCapsule_CheckExact(object.ptr())
                                 ? nb::borrow(object)
                                 : call(nb::getattr(object, kGetCapsule.get()));
  if (const void* context = pointee(capsule, kContextName))
    return {&gpu::import_sycl_context(context)};
  const void* queue = pointee(capsule, kQueueName);
  if (!queue)
    fail(TypeError,
         "{} is not a fresh {} or {} capsule. One that dpctl has taken is spent: pass the queue "
         "or context itself.",
         describe(capsule), kQueueName, kContextName);
  const QueuePtr ours = gpu::import_sycl_queue(queue);
  return {&ours->device(), ours};
}

// A consumer copies the queue and renames the capsule, which still frees the original.
nb::object sycl_queue_capsule(Queue& queue) {
  if (!is_sycl(queue.device())) fail(TypeError, "a queue on {} is no SYCL queue.", queue.device());
  using Held = std::shared_ptr<void>;
  auto held = std::make_unique<Held>(gpu::export_sycl_queue(queue));
  nb::object capsule = checked(PyCapsule_New(held->get(), kQueueName, [](PyObject* self) {
    delete static_cast<Held*>(PyCapsule_GetContext(self));
  }));
  PyCapsule_SetContext(capsule.ptr(), held.release());
  return capsule;
}

}  // namespace isthmus::python
