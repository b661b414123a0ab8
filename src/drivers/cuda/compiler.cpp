#include "drivers/cuda/compiler.h"

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "core/error.h"
#include "core/fork.h"
#include "core/platform.h"
#include "drivers/cuda/api.h"
#include "drivers/cuda/libraries.h"

namespace isthmus::cuda {
namespace {

// Results must equal the host's: no contraction, and subnormals are kept.
constexpr std::array kOptions = {"--std=c++17", "--fmad=false", "--ftz=false", "--prec-div=true",
                                 "--prec-sqrt=true"};

#define ISTHMUS_NVRTC_FUNCTIONS(X)                                                  \
  X(nvrtcVersion, int*, int*)                                                       \
  X(nvrtcGetNumSupportedArchs, int*)                                                \
  X(nvrtcGetSupportedArchs, int*)                                                   \
  X(nvrtcCreateProgram, Handle*, const char*, const char*, int, const char* const*, \
    const char* const*)                                                             \
  X(nvrtcDestroyProgram, Handle*)                                                   \
  X(nvrtcCompileProgram, Handle, int, const char* const*)                           \
  X(nvrtcGetProgramLogSize, Handle, size_t*)                                        \
  X(nvrtcGetProgramLog, Handle, char*)                                              \
  X(nvrtcGetCUBINSize, Handle, size_t*)                                             \
  X(nvrtcGetCUBIN, Handle, char*)                                                   \
  X(nvrtcGetPTXSize, Handle, size_t*)                                               \
  X(nvrtcGetPTX, Handle, char*)

struct Nvrtc {
#define ISTHMUS_ROW(name, ...) Result (*name)(__VA_ARGS__);
  ISTHMUS_NVRTC_FUNCTIONS(ISTHMUS_ROW)
#undef ISTHMUS_ROW
  int version;
  std::vector<int> architectures;  // ascending

  // The newest architecture that it knows and the target runs, or 0 if it cannot serve the target.
  int architecture_for(Target target) const {
    if (version / 1000 > target.driver_version / 1000) return 0;
    const auto past = std::ranges::upper_bound(architectures, target.architecture);
    if (past == architectures.begin()) return 0;
    // Machine code runs on any driver of its major version, but PTX on no older one.
    const bool needs_ptx = past[-1] != target.architecture;
    return needs_ptx && version > target.driver_version ? 0 : past[-1];
  }
};

std::optional<Nvrtc> inspect(void* library, const std::string& folder) {
  Nvrtc nvrtc{};
#define ISTHMUS_ROW(name, ...)                                                                \
  nvrtc.name = reinterpret_cast<decltype(nvrtc.name)>(platform::find_symbol(library, #name)); \
  if (!nvrtc.name) return std::nullopt;
  ISTHMUS_NVRTC_FUNCTIONS(ISTHMUS_ROW)
#undef ISTHMUS_ROW
  int major = 0;
  int minor = 0;
  int count = 0;
  if (nvrtc.nvrtcVersion(&major, &minor) || nvrtc.nvrtcGetNumSupportedArchs(&count) || count < 1)
    return std::nullopt;
  nvrtc.version = 1000 * major + 10 * minor;
  nvrtc.architectures.resize(count);
  if (nvrtc.nvrtcGetSupportedArchs(nvrtc.architectures.data())) return std::nullopt;

  // NVRTC asks the loader for this by name, and the loader does not look in a wheel's folder.
  if (std::string cause; !folder.empty())
    platform::open_library(text("{}/libnvrtc-builtins.so.{}.{}", folder, major, minor), cause);
  return nvrtc;
}

Nvrtc find_nvrtc(Target target) {
  auto& mutex = immortal<ForkSafeMutex, Nvrtc>();
  auto& opened = immortal<std::vector<Nvrtc>>();
  {
    const std::lock_guard lock(mutex);
    for (const Nvrtc& nvrtc : opened)
      if (nvrtc.architecture_for(target)) return nvrtc;
  }

  const std::vector<int> majors = majors_for(target.driver_version);
  std::optional<Nvrtc> nvrtc;
  std::string refusals;
  const bool found = search_library("nvrtc", majors, [&](void* library, const std::string& folder) {
    nvrtc = inspect(library, folder);
    if (nvrtc && nvrtc->architecture_for(target)) return true;
    if (nvrtc)
      refusals += text(" NVRTC {} is present, but cannot compile for this GPU and driver.",
                       version_text(nvrtc->version));
    return false;
  });
  if (!found)
    fail(RuntimeError,
         "this needs NVRTC, NVIDIA's run-time compiler, in a version for compute capability {}.{} "
         "and a driver for CUDA {}, and none was found.{} Install it with `pip install "
         "'isthmus[cuda]'`, or set CUDA_HOME to a toolkit.",
         target.architecture / 10, target.architecture % 10, version_text(target.driver_version),
         refusals);
  const std::lock_guard lock(mutex);
  opened.push_back(*nvrtc);
  return *nvrtc;
}

// Empty on failure.
std::string fetch(Handle program, Result (*get_size)(Handle, size_t*),
                  Result (*get)(Handle, char*)) {
  size_t size = 0;
  if (get_size(program, &size)) return {};
  std::string bytes(size, '\0');
  return get(program, bytes.data()) ? std::string() : bytes;
}

}  // namespace

std::string to_text(Target target) {
  std::string result =
      text("sm_{} for CUDA {}", target.architecture, version_text(target.driver_version));
  for (const char* option : kOptions) result.append(" ").append(option);
  return result;
}

std::string compile(const char* source, Target target) {
  const Nvrtc nvrtc = find_nvrtc(target);
  const int architecture = nvrtc.architecture_for(target);
  const bool native = architecture == target.architecture;
  const std::string flag =
      text("--gpu-architecture={}_{}", native ? "sm" : "compute", architecture);
  std::vector<const char*> options(kOptions.begin(), kOptions.end());
  options.push_back(flag.c_str());

  Handle program = nullptr;
  if (const Result result =
          nvrtc.nvrtcCreateProgram(&program, source, "isthmus.cu", 0, nullptr, nullptr))
    fail(RuntimeError, "nvrtcCreateProgram failed with error {}.", result);
  const std::unique_ptr<Handle, Result (*)(Handle*)> guard(&program, nvrtc.nvrtcDestroyProgram);

  const Result result =
      nvrtc.nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
  std::string binary = native ? fetch(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
                              : fetch(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX);
  if (result != kSuccess || binary.empty())
    fail(RuntimeError, "NVRTC {} could not compile a kernel (error {}):\n{}",
         version_text(nvrtc.version), result,
         fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog).c_str());
  return binary;
}

}  // namespace isthmus::cuda
