#include "core/runtime/buffer.h"

#include <algorithm>

#include "core/runtime/registry.h"
#include "core/runtime/trace.h"
#include "core/types/error.h"

namespace isthmus {
namespace {

[[noreturn]] void raise_out_of_memory(Device& device, size_t bytes, UsmKind kind) {
  fail(MemoryError,
       "cannot allocate {} bytes of {} memory on {}, which has {} bytes in all, {} of them in "
       "Isthmus arrays. Drop some arrays, or work in smaller pieces.",
       bytes, kind, device, device.info().memory_bytes, device.memory_stats().in_use);
}

}  // namespace

BufferPtr Buffer::allocate(Queue& queue, size_t bytes, UsmKind kind, size_t alignment) {
  Device& device = queue.device();
  drain_releases();
  // An empty array gets a real address too, because some consumers require one.
  const auto attempt = [&] {
    return device.allocate(std::max<size_t>(bytes, 1), kind, alignment, queue);
  };
  Allocation allocation = attempt();
  if (!allocation.data) {
    device.is_host() ? empty_caches() : make_room_on_devices();
    allocation = attempt();
  }
  if (!allocation.data) raise_out_of_memory(device, bytes, kind);
  ISTHMUS_TRACE("allocate {} bytes of {} memory on {} at {}", bytes, kind, device, allocation.data);
  BufferPtr buffer;
  try {
    buffer = std::make_shared<Buffer>(device, allocation, bytes);
  } catch (const std::bad_alloc&) {
    device.deallocate(allocation, {{queue.shared_from_this(), allocation.busy_until}});
    throw;
  }
  if (allocation.busy_until) buffer->uses().note(queue, allocation.busy_until, Access::Write);
  return buffer;
}

BufferPtr Buffer::from_supplier(Queue& queue, size_t bytes, const ArrayForm* form) {
  Supplier& supplier = *Supplier::current();
  const Supplier::Scope pause(nullptr);
  drain_releases();
  std::unique_ptr<Supply> supply = supplier.supply(queue, bytes, form);
  if (supply && !supply->data) {
    make_room_on_devices();
    supply = supplier.supply(queue, bytes, form);
  }
  if (!supply) return allocate(queue, bytes, UsmKind::Device);
  if (!supply->data) raise_out_of_memory(queue.device(), bytes, UsmKind::Device);
  ISTHMUS_TRACE("allocate {} bytes of another library's memory on {} at {}", bytes, queue.device(),
                supply->data);

  const bool is_elsewhere = supply->stream != queue.native_handle();
  const QueuePtr captured = is_elsewhere ? queue.find_capture() : nullptr;
  Queue& first_user = captured ? *captured : queue;
  if (is_elsewhere) first_user.wait_for_native(supply->stream);
  auto buffer = std::make_shared<Buffer>(queue.device(), UsmKind::Device, supply->data, bytes);
  buffer->origin_ = Origin::Supplier;
  buffer->set_reused_on(supply->stream);
  buffer->owner_ = {[](void* self) { delete static_cast<Supply*>(self); }, supply.release()};
  buffer->uses().note(first_user, first_user.mark(), Access::Write);
  return buffer;
}

BufferPtr Buffer::for_element(Device& host) {
  struct WithRoom : Buffer {
    explicit WithRoom(Device& device) : Buffer(device, Allocation{}, 0) {}
    alignas(16) std::array<std::byte, 16> room{};
  };
  auto buffer = std::make_shared<WithRoom>(host);
  buffer->allocation_ = {buffer->room.data(), buffer->room.size()};
  buffer->origin_ = Origin::Element;
  return buffer;
}

Buffer::~Buffer() {
  if (WriteObserver* watching = observer()) watching->detach();
  if (is_for_element() || is_promise()) return;
  if (is_foreign() || supply()) {
    std::vector<Use> uses = uses_.take_for_release();
    std::erase_if(uses, [&](const Use& use) {
      return &use.queue->device() == &device_ && use.queue->native_handle() == reused_on_;
    });
    constexpr size_t kSmallBytes = 1 << 20;
    const bool may_linger = is_foreign() && bytes_ <= kSmallBytes && !is_wanted_back_;
    (may_linger ? release_with_others : release_after)(owner_, std::move(uses));
    return;
  }
  ISTHMUS_TRACE("free {} bytes of {} memory on {} at {}", bytes_, kind(), device_, data());
  device_.deallocate(allocation_, uses_.take_for_release());
}

}  // namespace isthmus
