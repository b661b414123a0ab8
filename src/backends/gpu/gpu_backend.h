// The Backend over a Driver. It lives as long as the process, and starts the driver on first need.
#pragma once

#include <atomic>

#include "core/device.h"
#include "drivers/driver.h"

namespace isthmus::gpu {

class GpuBackend final : public Backend {
 public:
  explicit GpuBackend(const IsthmusDriver& driver) : driver_(driver) {}

  const IsthmusDriver& driver() const { return driver_; }

  std::string_view name() const override { return driver_.name; }
  std::span<Device* const> devices() override;
  std::string why_unavailable() override;
  bool is_started() const override;
  std::optional<PointerInfo> find_pointer(const void* address) override;
  std::shared_ptr<void> pin(std::byte* data, size_t bytes, bool writable) override;

 private:
  static constexpr int64_t kNever = -1;

  bool is_inherited() const;
  // Starts the driver, and raises if it belongs to a parent process.
  bool has_devices();
  void start() noexcept;

  const IsthmusDriver& driver_;
  std::atomic<int64_t> started_in_{kNever};  // the fork generation in which starting began
  std::atomic<bool> ready_{false};
  std::vector<Device*> devices_;  // by the driver's numbers
  std::string failure_;
};

}  // namespace isthmus::gpu
