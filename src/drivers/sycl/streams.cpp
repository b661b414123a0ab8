// Queues and events.
#include <algorithm>
#include <chrono>
#include <sycl/properties/queue_properties.hpp>
#include <sycl/usm.hpp>
#include <thread>

#include "drivers/sycl/device_state.h"
#include "drivers/sycl/opencl.h"

// One event for each stream that it covers.
struct IsthmusEventObject {
  sycl::context context;
  std::vector<sycl::event> parts;
  bool in_order = true;  // whether all their queues are
};

namespace isthmus::oneapi {
namespace {

using Streams = std::vector<std::shared_ptr<Stream>>;

// Without a handler, the runtime ends the process.
sycl::queue new_queue(const DeviceState& state, const sycl::property_list& properties) {
  const auto raise_first = [](const sycl::exception_list& errors) {
    if (errors.size() > 0) std::rethrow_exception(*errors.begin());
  };
  return {state.context, state.device, raise_first, properties};
}

sycl::queue new_ordered_queue(const DeviceState& state) {
  return new_queue(state, {sycl::property::queue::in_order()});
}

IsthmusStream handle_of(const DeviceState& state, const Stream& stream) {
  return &stream == state.default_stream ? 0 : reinterpret_cast<IsthmusStream>(&stream);
}

// Over OpenCL, the oldest runtime's own flush waits for the queue.
void flush(sycl::queue& queue) {
  if (queue.get_backend() == sycl::backend::opencl) return opencl::flush(queue);
  queue.ext_oneapi_prod();
}

// A device need not start work until its queue is flushed or waited for. So whatever may be polled,
// or followed by another queue, is flushed.
sycl::event flushed(sycl::queue& queue, sycl::event event) {
  flush(queue);
  return event;
}

bool poll_stream(Stream& stream) {
  const std::lock_guard lock(stream.mutex);
  if (stream.queue.ext_oneapi_empty()) return true;
  flush(stream.queue);
  return false;
}

bool has_ended(const sycl::event& event) {
  using Status = sycl::info::event_command_status;
  const Status status = event.get_info<sycl::info::event::command_execution_status>();
  // SYCL has no name for this status, but passes it on.
  if (status == static_cast<Status>(UR_EVENT_STATUS_ERROR))
    throw Failure(kIsthmusFailed, "a command on the device ended abnormally");
  return status == Status::complete;
}

// Under the DeviceState's mutex. The runtime may block while it destroys a queue, so the caller
// does that.
Streams take_finished(DeviceState& state) {
  Streams finished;
  for (const auto& stream : state.streams)
    if (stream->holders == 0 && poll_stream(*stream)) finished.push_back(stream);
  for (const auto& stream : finished) std::erase(state.streams, stream);
  return finished;
}

Stream& add_stream(DeviceState& state, sycl::queue queue) {
  return *state.streams.emplace_back(std::make_shared<Stream>(std::move(queue)));
}

// A graph would replay the work after its memory has been reused.
void refuse_if_recording(const sycl::queue& queue) {
  if (queue.ext_oneapi_get_state() == sycl::ext::oneapi::experimental::queue_state::recording)
    throw Failure(kIsthmusNotReady,
                  "a SYCL queue is recording a graph, which cannot hold Isthmus's work or memory. "
                  "Make this call before or after the capture");
}

// Other libraries' queues count from when they are imported: SYCL has no way to list them.
template <class Visit>
void for_each_stream(DeviceState& state, IsthmusStream handle, const Visit& visit) {
  if (handle != ISTHMUS_ALL_STREAMS) return visit(state.stream(handle));
  std::unique_lock lock(state.mutex);
  const Streams streams = state.streams;
  lock.unlock();
  for (const auto& stream : streams) refuse_if_recording(stream->queue);
  for (const auto& stream : streams) visit(*stream);
}

void add_barrier(Stream& stream, IsthmusEventObject& event) {
  const std::lock_guard lock(stream.mutex);
  if (stream.queue.ext_oneapi_empty()) return;
  event.parts.push_back(flushed(stream.queue, stream.queue.ext_oneapi_submit_barrier()));
  event.in_order &= stream.in_order;
}

// Profiling slows every launch, and a foreign queue may lack it. So the time is that of a tiny
// command on a second queue, which the stream then waits for.
void add_stamp(DeviceState& state, Stream& stream, IsthmusEventObject& event) {
  if (const std::lock_guard lock(state.mutex); !state.clock_byte)
    allocate(state, kIsthmusDeviceMemory, 1, &state.clock_byte);
  const std::lock_guard lock(stream.mutex);
  if (!stream.clock)
    stream.clock = new_queue(
        state, {sycl::property::queue::in_order(), sycl::property::queue::enable_profiling()});
  const sycl::event earlier = flushed(stream.queue, stream.queue.ext_oneapi_submit_barrier());
  event.parts.push_back(
      flushed(*stream.clock, stream.clock->memset(state.clock_byte, 0, 1, earlier)));
  stream.queue.ext_oneapi_submit_barrier({event.parts.back()});
}

class Waiter {
 public:
  explicit Waiter(DeviceState& state) : count_(state.waiters), is_first_(count_++ == 0) {}
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter() { --count_; }

  bool is_first() const { return is_first_; }

 private:
  std::atomic<int>& count_;
  bool is_first_;
};

// Intel's runtime for CPUs has a thread that waits run tasks. If others wait already, one that
// waits for an unordered queue can end up waiting for a task further down its own stack. So it
// polls.
void await(DeviceState& state, const IsthmusEventObject& event) {
  while (true) {
    if (const Waiter waiter(state); waiter.is_first() || event.in_order || !state.device.is_cpu())
      return sycl::event::wait_and_throw(event.parts);
    if (std::ranges::all_of(event.parts, has_ended)) return;
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
}

}  // namespace

Stream& DeviceState::stream(IsthmusStream handle) {
  if (handle != 0) return *reinterpret_cast<Stream*>(handle);
  const std::lock_guard lock(mutex);
  if (!default_stream) default_stream = &add_stream(*this, new_ordered_queue(*this));
  return *default_stream;
}

void create_stream(DeviceState& state, IsthmusStream* stream) {
  const sycl::queue queue = new_ordered_queue(state);
  Streams finished;
  const std::lock_guard lock(state.mutex);
  finished = take_finished(state);
  *stream = handle_of(state, add_stream(state, queue));
}

void destroy_stream(DeviceState& state, IsthmusStream stream) {
  const std::lock_guard lock(state.mutex);
  --reinterpret_cast<Stream*>(stream)->holders;
}

void resolve_stream(DeviceState& state, IsthmusStream* stream) {
  if (*stream == 0) return;
  const std::lock_guard lock(state.mutex);
  for (const auto& known : state.streams)
    if (handle_of(state, *known) == *stream && known->holders > 0) return;
  throw Failure(kIsthmusBadArgument,
                std::to_string(*stream) +
                    " is not the handle of a Queue on this device. Pass another library's SYCL "
                    "queue as an object, since an address cannot be checked");
}

void admit_work(DeviceState& state, IsthmusStream stream) {
  refuse_if_recording(state.stream(stream).queue);
}

IsthmusStatus query_stream(DeviceState& state, IsthmusStream stream) {
  return poll_stream(state.stream(stream)) ? kIsthmusOk : kIsthmusNotReady;
}

bool is_idle(DeviceState& state) {
  bool idle = true;
  for_each_stream(state, ISTHMUS_ALL_STREAMS, [&](Stream& one) { idle &= poll_stream(one); });
  return idle;
}

void wait_stream(DeviceState& state, IsthmusStream stream) {
  for_each_stream(state, stream, [&](Stream& one) {
    if (one.in_order || !state.device.is_cpu()) {
      const Waiter waiter(state);
      return one.queue.wait_and_throw();
    }
    refuse_if_recording(one.queue);
    // The queue's own wait would add a barrier without the Stream's mutex.
    IsthmusEventObject end{state.context, {}};
    add_barrier(one, end);
    await(state, end);
    one.queue.throw_asynchronous();
  });
}

IsthmusStatus import_queue(Api api, const void* queue, int32_t* device, IsthmusStream* stream) {
  const auto& theirs = *static_cast<const sycl::queue*>(queue);
  if (api_of(theirs.get_backend()) != api) return kIsthmusUnsupported;
  DeviceState& state = state_for(api, theirs.get_device(), theirs.get_context());
  *device = state.number;
  Streams finished;
  const std::lock_guard lock(state.mutex);
  const auto known = std::ranges::find(state.streams, theirs, &Stream::queue);
  if (known != state.streams.end()) {
    ++(*known)->holders;
    *stream = handle_of(state, **known);
  } else {
    finished = take_finished(state);
    *stream = handle_of(state, add_stream(state, theirs));
  }
  return kIsthmusOk;
}

void export_queue(DeviceState& state, IsthmusStream stream, void** queue) {
  *queue = new sycl::queue(state.stream(stream).queue);
}

void delete_queue(void* queue) { delete static_cast<sycl::queue*>(queue); }

void record(DeviceState& state, IsthmusStream stream, int32_t timed, IsthmusEvent* event) {
  IsthmusEventObject made{state.context, {}};
  for_each_stream(state, stream, [&](Stream& one) {
    timed ? add_stamp(state, one, made) : add_barrier(one, made);
  });
  *event = new IsthmusEventObject(std::move(made));
}

void destroy_event(DeviceState&, IsthmusEvent event) { delete event; }

IsthmusStatus query_event(DeviceState&, IsthmusEvent event) {
  return std::ranges::all_of(event->parts, has_ended) ? kIsthmusOk : kIsthmusNotReady;
}

void wait_event(DeviceState& state, IsthmusEvent event) { await(state, *event); }

IsthmusStatus order_after(DeviceState& state, IsthmusStream stream, IsthmusEvent event) {
  if (event->context != state.context) return kIsthmusUnsupported;
  Stream& later = state.stream(stream);
  const std::lock_guard lock(later.mutex);
  if (!event->parts.empty()) later.queue.ext_oneapi_submit_barrier(event->parts);
  return kIsthmusOk;
}

void seconds_between(DeviceState&, IsthmusEvent start, IsthmusEvent end, double* seconds) {
  const auto time = [](IsthmusEvent event) {
    return event->parts.front().get_profiling_info<sycl::info::event_profiling::command_end>();
  };
  *seconds = static_cast<double>(static_cast<int64_t>(time(end) - time(start))) * 1e-9;
}

}  // namespace isthmus::oneapi
