// Putting work on a stream, and keeping the record of who uses which memory.
#pragma once

#include "backends/gpu/gpu_device.h"
#include "backends/gpu/launch.h"
#include "core/buffer.h"

namespace isthmus::gpu {

// A Launch with its kernel loaded, so that only the device's own failure can stop it.
class ReadyLaunch {
 public:
  template <class AnyTask>
  ReadyLaunch(GpuDevice& device, const AnyTask& task) : launch_(lower(task)) {
    prepare(device);
  }

  void run(const GpuQueue& queue) const;

 private:
  void prepare(GpuDevice& device);

  Launch launch_;
  IsthmusKernel kernel_ = nullptr;
};

// While it lives, work on `queue` may make the access to the Buffer, which may be null. The use is
// noted at its end even on an exception, since a part of the work may have been queued.
class Claim {
 public:
  Claim(GpuQueue& queue, Buffer* buffer, Access access)
      : queue_(queue), buffer_(buffer), access_(access) {
    if (buffer && !buffer->uses().is_empty()) buffer->uses().order_before(queue, access);
  }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim() {
    if (buffer_) buffer_->uses().note(queue_, queue_.mark(), access_);
  }

 private:
  GpuQueue& queue_;
  Buffer* buffer_;
  Access access_;
};

}  // namespace isthmus::gpu
