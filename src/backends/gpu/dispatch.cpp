#include "backends/gpu/dispatch.h"

#include "core/error.h"
#include "core/trace.h"

namespace isthmus::gpu {

void ReadyLaunch::prepare(GpuDevice& device) {
  if (launch_.groups > INT32_MAX)
    fail(ValueError, "this needs {} groups of threads, more than {} can launch. Work in parts.",
         launch_.groups, device);
  kernel_ = device.kernels().get(launch_.key);
}

void ReadyLaunch::run(const GpuQueue& queue) const {
  ISTHMUS_TRACE("launch {} in {} groups on stream {} of {}", launch_.key, launch_.groups,
                queue.native_handle(), queue.device());
  const std::array<const void*, 2> pointers = {launch_.dst, launch_.src};
  const IsthmusLaunch call{
      .kernel = kernel_,
      .groups = static_cast<uint32_t>(launch_.groups),
      .group_size = kernels::kGroupSize,
      .local_bytes = launch_.local_bytes,
      .pointer_count = launch_.src ? 2U : 1U,
      .pointers = pointers.data(),
      .arguments = launch_.arguments,
      .argument_bytes = launch_.argument_bytes,
  };
  queue.context().call(&IsthmusDriver::launch, queue.native_handle(), &call);
}

}  // namespace isthmus::gpu
