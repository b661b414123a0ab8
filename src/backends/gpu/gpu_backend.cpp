#include "backends/gpu/gpu_backend.h"

#include <algorithm>

#include "backends/gpu/gpu_device.h"
#include "core/embedder.h"
#include "core/error.h"
#include "core/trace.h"

namespace isthmus::gpu {

bool GpuBackend::is_inherited() const {
  const int64_t generation = started_in_;
  // A driver that found nothing has left nothing to inherit.
  return generation != kNever && generation != fork_generation() && !(ready_ && devices_.empty());
}

bool GpuBackend::is_started() const { return ready_ && !is_inherited(); }

std::span<Device* const> GpuBackend::devices() {
  if (is_inherited()) return {};
  if (!ready_) {
    const BlockingScope blocking;
    if (int64_t never = kNever; started_in_.compare_exchange_strong(never, fork_generation())) {
      start();
      ready_ = true;
      ready_.notify_all();
    }
    ready_.wait(false);
  }
  return devices_;
}

void GpuBackend::start() noexcept {
  int32_t count = 0;
  IsthmusStatus status = driver_.start(&count);
  std::vector<IsthmusDeviceInfo> infos(status == kIsthmusOk ? count : 0);
  for (int32_t i = 0; i < count && status == kIsthmusOk; ++i)
    status = driver_.describe(i, &infos[i]);
  if (status != kIsthmusOk || count == 0) {
    failure_ = status == kIsthmusOk ? text("The {} driver finds no device.", name())
                                    : driver_.error_text();
    return;
  }
  for (int32_t i = 0; i < count; ++i) {
    const auto index = std::ranges::count(infos.begin(), infos.begin() + i, infos[i].type,
                                          &IsthmusDeviceInfo::type);
    // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): other threads would wait for ever
    devices_.push_back(new GpuDevice(driver_, i, static_cast<int>(index), infos[i]));
  }
}

std::string GpuBackend::why_unavailable() {
  if (is_inherited()) return fork_explanation(driver_);
  return devices().empty() ? failure_ : "";
}

bool GpuBackend::has_devices() {
  if (is_inherited()) fail(RuntimeError, "{}", fork_explanation(driver_));
  return !devices().empty();
}

std::optional<PointerInfo> GpuBackend::find_pointer(const void* address) {
  if (!has_devices()) return std::nullopt;
  IsthmusPointerInfo found{};
  if (const IsthmusStatus status = driver_.find_pointer(address, &found))
    raise_failure(driver_, status, name());
  if (found.device < 0) return std::nullopt;
  return PointerInfo{devices_[found.device], static_cast<UsmKind>(found.kind),
                     static_cast<std::byte*>(found.base), found.bytes};
}

std::shared_ptr<void> GpuBackend::pin(std::byte* data, size_t bytes, bool writable) {
  if (bytes == 0 || !has_devices()) return nullptr;
  const BlockingScope blocking;
  const IsthmusStatus status = driver_.pin(data, bytes, writable);
  if (status == kIsthmusUnsupported) return nullptr;
  if (status != kIsthmusOk)
    raise_failure(driver_, status, text("cannot page-lock {} bytes for {}", bytes, name()));
  ISTHMUS_TRACE("page-lock {} bytes at {}", bytes, data);

  return {data, [this](void* locked) {
            if (is_inherited()) return;
            const BlockingScope unlocking;
            // A device that cannot be waited for has failed, and transfers nothing more.
            for (size_t i = 0; i < devices_.size(); ++i)
              driver_.wait_stream(static_cast<int32_t>(i), ISTHMUS_ALL_STREAMS);
            driver_.unpin(locked);
          }};
}

}  // namespace isthmus::gpu
