#include "backends/gpu/plugin.h"

#include "backends/gpu/gpu_backend.h"
#include "core/error.h"
#include "core/fork.h"
#include "core/platform.h"
#include "core/registry.h"

namespace isthmus::gpu {
namespace {

void add_driver(const IsthmusDriver& driver, const std::string& path) {
  if (driver.version != ISTHMUS_DRIVER_VERSION || driver.size < sizeof(IsthmusDriver))
    fail(RuntimeError,
         "the driver {} was built for another release of Isthmus: its table has version {} and {} "
         "bytes, where version {} and {} bytes are needed. Install matching releases.",
         path, driver.version, driver.size, ISTHMUS_DRIVER_VERSION, sizeof(IsthmusDriver));

  auto& mutex = immortal<ForkSafeMutex, IsthmusDriver>();
  const std::lock_guard lock(mutex);
  Backend* present = find_backend(driver.name);
  if (!present) return add_backend(*new GpuBackend(driver));
  if (const auto* ours = dynamic_cast<GpuBackend*>(present); !ours || &ours->driver() != &driver)
    fail(RuntimeError, "cannot load the driver {}: there is a back end named '{}' already.", path,
         driver.name);
}

}  // namespace

void load_plugin(const std::string& path) {
  std::string cause;
  void* library = platform::open_library(path, cause);
  if (!library) fail(RuntimeError, "cannot load the driver {}: {}.", path, cause);
  const auto entry =
      reinterpret_cast<IsthmusPluginEntry>(platform::find_symbol(library, ISTHMUS_PLUGIN_ENTRY));
  if (!entry)
    fail(RuntimeError, "{} is not a driver for Isthmus: it does not export {}.", path,
         ISTHMUS_PLUGIN_ENTRY);
  for (uint32_t index = 0; const IsthmusDriver* driver = entry(index); ++index)
    add_driver(*driver, path);
}

}  // namespace isthmus::gpu
