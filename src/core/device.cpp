#include "core/device.h"

#include "core/format.h"

namespace isthmus {

std::string to_text(UsmKind kind) {
  return std::array{"device", "shared", "host"}[static_cast<size_t>(kind)];
}

std::string to_text(DeviceType type) {
  return std::array{"cpu", "gpu", "accelerator"}[static_cast<size_t>(type)];
}

std::string to_text(const Device& device) {
  return text("{}:{}:{}", device.info().backend, device.info().type, device.info().index);
}

}  // namespace isthmus
