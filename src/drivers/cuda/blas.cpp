#include "drivers/cuda/blas.h"

#include <algorithm>
#include <array>
#include <complex>
#include <map>
#include <vector>

#include "core/fork.h"
#include "core/format.h"
#include "core/platform.h"
#include "drivers/cuda/libraries.h"
#include "drivers/cuda/session.h"

namespace isthmus::cuda {
namespace {

// Values of cuBLAS's enumerations.
enum : Result { kBlasOutOfMemory = 3, kBlasWrongArchitecture = 8, kBlasUnsupported = 15 };
constexpr int kDefaultAlgorithm = -1;
constexpr int kNoReducedPrecisionSums = 16;  // added to the default mode, 0, which has no TF32
constexpr int kCompute32 = 68;
constexpr int kCompute64 = 70;

struct Types {
  int data, compute;
};
// By IsthmusNumberType.
constexpr std::array<Types, 6> kTypes = {{{2, kCompute32},
                                          {14, kCompute32},
                                          {0, kCompute32},
                                          {1, kCompute64},
                                          {4, kCompute32},
                                          {5, kCompute64}}};

// X(name, version suffix, parameters)
#define ISTHMUS_BLAS_FUNCTIONS(X)                                                              \
  X(cublasCreate, "_v2", Handle*)                                                              \
  X(cublasSetMathMode, "", Handle, int)                                                        \
  X(cublasSetStream, "_v2", Handle, Handle)                                                    \
  X(cublasSetWorkspace, "_v2", Handle, void*, size_t)                                          \
  X(cublasGemmEx, "", Handle, int, int, int, int, int, const void*, const void*, int, int,     \
    const void*, int, int, const void*, void*, int, int, int, int)                             \
  X(cublasGemmStridedBatchedEx, "", Handle, int, int, int, int, int, const void*, const void*, \
    int, int, long long, const void*, int, int, long long, const void*, void*, int, int,       \
    long long, int, int, int)

struct Blas {
#define ISTHMUS_ROW(name, suffix, ...) Result (*name)(__VA_ARGS__);
  ISTHMUS_BLAS_FUNCTIONS(ISTHMUS_ROW)
#undef ISTHMUS_ROW
  const char* (*cublasGetStatusString)(Result);

  IsthmusStatus status_of(const char* function, Result result) const {
    if (result == kBlasUnsupported || result == kBlasWrongArchitecture) return kIsthmusUnsupported;
    return report(result == kBlasOutOfMemory ? kIsthmusOutOfMemory : kIsthmusFailed,
                  text("{} failed: {}.", function, cublasGetStatusString(result)));
  }
};

#define ISTHMUS_BLAS_TRY(function, ...)                                 \
  do {                                                                  \
    if (const Result failure = blas.function(__VA_ARGS__)) [[unlikely]] \
      return blas.status_of(#function, failure);                        \
  } while (false)

struct State {
  ForkSafeMutex mutex;
  std::optional<Blas> blas;
  // By device. A handle holds a stream and a workspace, so it serves one call at a time.
  std::map<int32_t, std::vector<Handle>> idle_handles;
};

std::optional<Blas> inspect(void* library) {
  Blas blas{};
#define ISTHMUS_ROW(name, suffix, ...)                                                             \
  blas.name = reinterpret_cast<decltype(blas.name)>(platform::find_symbol(library, #name suffix)); \
  if (!blas.name) return std::nullopt;
  ISTHMUS_BLAS_FUNCTIONS(ISTHMUS_ROW)
  ISTHMUS_ROW(cublasGetStatusString, "")
#undef ISTHMUS_ROW
  const auto runtime_version =
      reinterpret_cast<size_t (*)()>(platform::find_symbol(library, "cublasGetCudartVersion"));
  const auto major = runtime_version ? static_cast<int>(runtime_version() / 1000) : 0;
  if (major < 12 || major > session.api.version / 1000) return std::nullopt;
  return blas;
}

// Null if there is none. The library finds its libcublasLt in its own folder.
const Blas* find_blas() {
  State& state = immortal<State>();
  if (const std::lock_guard lock(state.mutex); state.blas) return &*state.blas;
  std::optional<Blas> blas;
  const auto accept = [&](void* library, const std::string&) {
    blas = inspect(library);
    return blas.has_value();
  };
  if (!search_library("cublas", majors_for(session.api.version), accept)) return nullptr;
  const std::lock_guard lock(state.mutex);
  if (!state.blas) state.blas = blas;
  return &*state.blas;
}

IsthmusStatus take_handle(const Blas& blas, int32_t device, Handle* handle) {
  State& state = immortal<State>();
  if (const std::lock_guard lock(state.mutex); !state.idle_handles[device].empty()) {
    *handle = state.idle_handles[device].back();
    state.idle_handles[device].pop_back();
    return kIsthmusOk;
  }
  ISTHMUS_BLAS_TRY(cublasCreate, handle);
  ISTHMUS_BLAS_TRY(cublasSetMathMode, *handle, kNoReducedPrecisionSums);
  return kIsthmusOk;
}

void give_back(int32_t device, Handle handle) {
  State& state = immortal<State>();
  const std::lock_guard lock(state.mutex);
  state.idle_handles[device].push_back(handle);
}

// cuBLAS reads by columns, so it is asked for the transpose: right' @ left'.
IsthmusStatus multiply(const Blas& blas, Handle handle, IsthmusStream stream,
                       const IsthmusGemm& gemm) {
  // In this order, because setting the stream resets the workspace.
  ISTHMUS_BLAS_TRY(cublasSetStream, handle, reinterpret_cast<Handle>(stream));
  ISTHMUS_BLAS_TRY(cublasSetWorkspace, handle, gemm.workspace, gemm.workspace_bytes);

  // Each begins with the real number of the same value.
  alignas(16) static constexpr std::complex<float> kOne32 = 1;
  alignas(16) static constexpr std::complex<double> kOne64 = 1;
  alignas(16) static constexpr std::complex<double> kZero = 0;
  const auto [type, compute] = kTypes[gemm.type];
  const void* one = compute == kCompute64 ? static_cast<const void*>(&kOne64) : &kOne32;
  const IsthmusMatrices& a = gemm.right;
  const IsthmusMatrices& b = gemm.left;
  const auto m = static_cast<int>(gemm.columns);
  const auto n = static_cast<int>(gemm.rows);
  const auto k = static_cast<int>(gemm.depth);
  const auto lda = static_cast<int>(a.leading_stride);
  const auto ldb = static_cast<int>(b.leading_stride);
  if (gemm.batch == 1)
    ISTHMUS_BLAS_TRY(cublasGemmEx, handle, a.transposed != 0, b.transposed != 0, m, n, k, one,
                     a.data, type, lda, b.data, type, ldb, &kZero, gemm.dst, type, m, compute,
                     kDefaultAlgorithm);
  else
    ISTHMUS_BLAS_TRY(cublasGemmStridedBatchedEx, handle, a.transposed != 0, b.transposed != 0, m, n,
                     k, one, a.data, type, lda, a.batch_stride, b.data, type, ldb, b.batch_stride,
                     &kZero, gemm.dst, type, m, gemm.dst_batch_stride, static_cast<int>(gemm.batch),
                     compute, kDefaultAlgorithm);
  return kIsthmusOk;
}

}  // namespace

IsthmusStatus gemm(int32_t device, IsthmusStream stream, const IsthmusGemm* gemm) {
  // With room to round a length up to whole tiles.
  constexpr int64_t kLongest = INT32_MAX - (1 << 20);
  if (std::max({gemm->batch, gemm->rows, gemm->columns, gemm->depth, gemm->left.leading_stride,
                gemm->right.leading_stride}) > kLongest)
    return kIsthmusUnsupported;
  const Blas* blas = find_blas();
  if (!blas)
    return report(
        kIsthmusFailed,
        text("a floating matmul needs cuBLAS, in a version for a driver for CUDA {}, and "
             "none was found. Install it with `pip install 'isthmus[{}]'`, or set "
             "CUDA_HOME to a toolkit.",
             version_text(session.api.version), session.api.version < 13000 ? "cuda12" : "cuda"));
  return in_context(device, [&] {
    Handle handle = nullptr;
    if (const IsthmusStatus status = take_handle(*blas, device, &handle)) return status;
    const IsthmusStatus status = multiply(*blas, handle, stream, *gemm);
    give_back(device, handle);
    return status;
  });
}

}  // namespace isthmus::cuda
