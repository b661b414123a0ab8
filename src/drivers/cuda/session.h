// The started CUDA driver, its devices' contexts, and its errors as Driver statuses.
#pragma once

#include <atomic>

#include "drivers/cuda/api.h"
#include "drivers/cuda/compiler.h"
#include "drivers/driver.h"

namespace isthmus::cuda {

struct Gpu {
  int handle = 0;
  Target target{};
  std::atomic<Handle> context{nullptr};  // retained on first use, because a context takes memory
};

struct Session {
  Api api;
  int gpu_count;
  Gpu* gpus;
};
// Filled once, by `start_session`.
extern Session session;
IsthmusStatus start_session();

// Sets this thread's error text, and returns `status`.
IsthmusStatus report(IsthmusStatus status, std::string_view message);
const char* error_text();

IsthmusStatus report_result(const char* function, Result result);

// Returns from a Driver entry unless the call succeeds.
#define ISTHMUS_CUDA_TRY(function, ...)                                        \
  do {                                                                         \
    if (const Result failure = session.api.function(__VA_ARGS__)) [[unlikely]] \
      return report_result(#function, failure);                                \
  } while (false)

// Runs `body`, which returns a status, with the device's primary context current.
template <class Body>
IsthmusStatus in_context(int32_t device, const Body& body) {
  Gpu& gpu = session.gpus[device];
  Handle context = gpu.context.load(std::memory_order_acquire);
  if (!context) [[unlikely]] {
    ISTHMUS_CUDA_TRY(cuDevicePrimaryCtxRetain, &context, gpu.handle);
    gpu.context.store(context, std::memory_order_release);
  }
  Handle current = nullptr;
  ISTHMUS_CUDA_TRY(cuCtxGetCurrent, &current);
  if (current == context) return body();
  ISTHMUS_CUDA_TRY(cuCtxPushCurrent, context);
  const IsthmusStatus status = body();
  session.api.cuCtxPopCurrent(&context);
  return status;
}

// The status of one call in the device's context.
#define ISTHMUS_CUDA_CALL(device, function, ...) \
  in_context(device, [&] {                       \
    ISTHMUS_CUDA_TRY(function, __VA_ARGS__);     \
    return kIsthmusOk;                           \
  })

// Whether any library of this process has given the device a context.
bool is_active(int32_t device);

}  // namespace isthmus::cuda
