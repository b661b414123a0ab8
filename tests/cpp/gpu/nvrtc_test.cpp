// Compiles every kernel family with the real NVRTC, which needs no GPU.
#include "backends/gpu/kernel_source.h"
#include "drivers/cuda/compiler.h"
#include "drivers/cuda/cuda_driver.h"
#include "gpu/support.h"

namespace isthmus::gpu_tests {
namespace {

using enum DType;
using enum gpu::Family;

constexpr int kDriverVersion = 13000;
constexpr std::string_view kElfMagic = "\177ELF";

std::string compile(gpu::KernelKey key, cuda::Target target) {
  return cuda::compile(gpu::kernel_source(key, cuda::driver().dialect).c_str(), target);
}

class Nvrtc : public testing::Test {
 protected:
  void SetUp() override {
    try {
      cuda::compile("", {80, kDriverVersion});
    } catch (const Error& error) {
      GTEST_SKIP() << error.what();
    }
  }
};

TEST_F(Nvrtc, CompilesEveryFamily) {
  const gpu::KernelKey keys[] = {
      {Strided, Float16, Float32, {4}},
      {Strided, Complex128, Complex128, {1}, true},
      {Strided, Float8E4M3, Complex64, {1}},
      {Strided, Bool, Float16, {8}},
      {Tiled, Float32, UInt8, {4, 16, 0}},
      {Tiled, BFloat16, Int16, {1, 2, 1}, true},
      {Tiled, UInt64, Float64, {1, 8, 1}},
      {Transpose, UInt8, UInt8, {1, 1}},
      {Transpose, UInt16, UInt16, {2, 1}, true},
      {Transpose, UInt32, UInt32, {2, 2}},
      {Fill, UInt8, UInt8, {16}},
      {Fill, Complex128, Complex128, {1}, true},
      {Ramp, Float16, Float64},
      {Ramp, Int8, Int64},
  };
  for (const int architecture : {75, 90})  // without and with asynchronous copies
    for (const gpu::KernelKey key : keys)
      EXPECT_TRUE(compile(key, {architecture, kDriverVersion}).starts_with(kElfMagic))
          << to_text(key);
}

TEST_F(Nvrtc, GivesPtxForAGpuNewerThanItself) {
  const std::string binary = compile({Ramp, Int8, Int64}, {990, 13990});
  EXPECT_NE(binary.find(".entry isthmus_main"), std::string::npos);
}

TEST_F(Nvrtc, SaysWhatToInstallWhenNoVersionServes) {
  EXPECT_TRUE(raises(RuntimeError, "isthmus[cuda]", [] { cuda::compile("", {20, 13000}); }));
  EXPECT_TRUE(raises(RuntimeError, "isthmus[cuda]", [] { cuda::compile("", {80, 11000}); }));
}

TEST_F(Nvrtc, ReportsItsLog) {
  EXPECT_TRUE(raises(RuntimeError, "no_such_type",
                     [] { cuda::compile("no_such_type x;", {80, kDriverVersion}); }));
}

}  // namespace
}  // namespace isthmus::gpu_tests
