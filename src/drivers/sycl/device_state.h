// The driver's state. It is never destroyed, since the runtime may have shut down by then, and no
// forked child reaches it.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <sycl/context.hpp>
#include <sycl/device.hpp>
#include <sycl/ext/oneapi/experimental/enqueue_functions.hpp>
#include <sycl/queue.hpp>
#include <vector>

#include "drivers/sycl/entries.h"

namespace isthmus::oneapi {

// Its address, which is also that of `queue`, is the stream's handle.
struct Stream {
  explicit Stream(sycl::queue queue) : queue(std::move(queue)) {}

  sycl::queue queue;
  const bool in_order = queue.is_in_order();
  // With no holders, the Stream stays listed until its work is done.
  int64_t holders = 1;

  // Guards the clock, and all but waits on the queue. Over OpenCL the runtime frees a queue's last
  // event while another thread asks about it, and two threads' barriers corrupt an unordered queue.
  std::mutex mutex;
  std::optional<sycl::queue> clock;  // made on first need

  // Queues one command group after all earlier work, and before all later work.
  template <class CommandGroup>
  void submit(const CommandGroup& group) {
    const std::lock_guard lock(mutex);
    if (in_order) return sycl::ext::oneapi::experimental::submit(queue, group);
    queue.ext_oneapi_submit_barrier();
    queue.submit(group);
    queue.ext_oneapi_submit_barrier();
  }
};

// How kernels are built.
enum class Route { OpenCl, KernelCompiler };

struct DeviceState {
  DeviceState(Api api, int32_t number, sycl::device device, sycl::context context);

  Stream& stream(IsthmusStream handle);

  const Api api;
  const int32_t number;
  const sycl::device device;
  const sycl::context context;
  const bool has_float64;
  const Route route;
  const uint64_t local_bytes;
  const size_t parameter_bytes;
  const uint64_t largest_allocation;

  std::atomic<int> waiters{0};  // threads that wait for its work

  std::mutex mutex;  // guards what follows
  std::vector<std::shared_ptr<Stream>> streams;
  Stream* default_stream = nullptr;  // made on first need
  void* clock_byte = nullptr;        // likewise
};

std::optional<Api> api_of(sycl::backend backend);
// Adds a guest if the pair is new.
DeviceState& state_for(Api api, const sycl::device& device, const sycl::context& context);
int32_t listed_devices(Api api);

}  // namespace isthmus::oneapi
