// Compiles every kernel family with the real NVRTC, which needs no GPU.
#include "backends/gpu/copy/plan.h"
#include "backends/gpu/map/program_source.h"
#include "backends/gpu/runtime/families.h"
#include "core/task/user_code.h"
#include "drivers/cuda/compiler.h"
#include "drivers/cuda/cuda_driver.h"
#include "gpu/support.h"

namespace isthmus::gpu_tests {
namespace {

using enum DType;
using namespace gpu;
using kernels::Pattern;

constexpr int kDriverVersion = 13000;
constexpr std::string_view kElfMagic = "\177ELF";

std::string compile(const KernelKey& key, cuda::Target target) {
  return cuda::compile(kernel_source(key, cuda::driver().dialect).c_str(), target);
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
  const KernelKey keys[] = {
      {&kStrided, {Float16, Float32}, {4}},
      {&kStrided, {Complex128, Complex128}, {1}, true},
      {&kStrided, {Float8E4M3, Complex64}, {1}},
      {&kStrided, {Bool, Float16}, {8}},
      {&kTiled, {Float32, UInt8}, {4, 16, 0}},
      {&kTiled, {BFloat16, Int16}, {1, 2, 1}, true},
      {&kTiled, {UInt64, Float64}, {1, 8, 1, 1}},
      {&kStrided, {Float8E4M3, BFloat16}, {8}},
      {&kStrided, {Float8E5M2, Float16}, {1}},
      {&kTranspose, {UInt8}, {1, 1}},
      {&kTranspose, {UInt16}, {2, 1}, true},
      {&kTranspose, {UInt32}, {2, 2}},
      {&kFill, {UInt8}, {16}},
      {&kFill, {Complex128}, {1}, true},
      {&kRamp, {Float16, Float64}},
      {&kRamp, {Int8, Int64}},
  };
  for (const int architecture : {75, 90})  // without and with asynchronous copies
    for (const KernelKey& key : keys)
      EXPECT_TRUE(compile(key, {architecture, kDriverVersion}).starts_with(kElfMagic))
          << to_text(key);
}

TEST_F(Nvrtc, CompilesTheSelectionFamilies) {
  const KernelKey keys[] = {
      {&kCountSelected},
      {&kMoveSelected, {UInt64}},
      {&kMoveSelected, {Complex128}},
      {&kCheckIndices},
      {&kLookUp, {UInt8}, {0}, true},
      {&kLookUp, {Complex128}, {1}},
      {&kSortByCounting, {Bool}, {4}},
      {&kSortInTile, {Float64}, {16}},
      {&kCountDigits, {BFloat16}, {16}},
      {&kMoveByDigit, {Float32, UInt32}, {16, 0}},
      {&kMoveByDigit, {UInt8, UInt64}, {16, 1}},
      {&kCountCandidates, {Float32}, {4}},
      {&kCountCandidates, {Int64}, {16}},
      {&kPickDigit, {Float16}},
      {&kCountParts, {Float64}, {16, 4}},
      {&kMoveByPart, {Int32, UInt32}, {20, 1, 16}},
      {&kCountValues, {UInt8}, {1}},
      {&kCountValues, {UInt64}, {0}},
      {&kCountBins, {Float64}, {1}},
      {&kClaimRows},
      {&kFindScales, {Float32}, {0}},
      {&kFindScales, {Float64}, {1}},
      {&kAddTerms, {Float64}, {1}},
      {&kAddTerms, {UInt32}, {0}},
      {&kAddSums, {Float64}},
      {&kSearch, {Int16}, {2}},
      {&kMultiplyTiled, {Bool, UInt32}},
      {&kMultiplyTiled, {Float16, Float32}},
      {&kMultiplyTiled, {Complex128, Complex128}, {}, true},
  };
  for (const KernelKey& key : keys)
    EXPECT_TRUE(compile(key, {75, kDriverVersion}).starts_with(kElfMagic)) << to_text(key);
}

std::string program_of(const ProgramForm& form, std::span<const Node> nodes) {
  return std::string(reinterpret_cast<const char*>(&form), sizeof form)
      .append(reinterpret_cast<const char*>(nodes.data()), nodes.size_bytes());
}

// Adds two inputs of one type, which are read in these ways.
std::string sum_of_two(DType dtype, Pattern first, Pattern second, DType result,
                       Reduction reduction = {}, bool is_reordered = false) {
  const ProgramForm form{2,
                         1,
                         0,
                         6,
                         reduction,
                         is_reordered,
                         {{{dtype, first}, {dtype, second}, {result, Pattern::Aligned, 2}}}};
  const Node nodes[] = {{Node::Load, dtype, {}, 0, {0}},
                        {Node::Load, dtype, {}, 0, {1}},
                        {Node::Apply, dtype, Operation::Add, 0, {0, 1}}};
  return program_of(form, nodes);
}

// exp(x) less its deviation along each line, and that deviation.
std::string less_its_deviation() {
  using enum Pattern;
  const ProgramForm form{
      1, 2, 1, 6, {}, false, {{{Float32, Strided}, {Float32, Aligned, 3}, {Float32, Same, 2}}}};
  const Node nodes[] = {
      {Node::Load, Float32},
      {Node::Apply, Float32, Operation::Exp},
      {Node::Reduce, Float32, {}, 0, {1, 0, static_cast<NodeId>(Reduction::Deviation)}},
      {Node::Apply, Float32, Operation::Subtract, 0, {1, 2}}};
  return program_of(form, nodes);
}

TEST_F(Nvrtc, CompilesEveryPatternAndReducer) {
  using enum Pattern;
  using enum Reduction;
  using kernels::kAcross, kernels::kAlong, kernels::kApart;
  const auto check = [](const Family& family, KernelKey::Numbers numbers, bool wide,
                        const std::string& program) {
    const KernelKey key{&family, {}, numbers, wide, program};
    EXPECT_TRUE(compile(key, {90, kDriverVersion}).starts_with(kElfMagic)) << to_text(key);
  };
  const auto reducing = [](Reduction reduction, DType dtype, DType result) {
    return sum_of_two(dtype, Aligned, Strided, result, reduction);
  };
  check(kMapItems, {16, 1}, false, sum_of_two(UInt8, Shifted, Same, UInt8));
  check(kMapItems, {2, 2}, true, sum_of_two(Int64, Offset, Strided, Int64));
  check(kMapList, {1, 4}, true, sum_of_two(Float32, Strided, Strided, Float32));
  check(kMapMicrotiles, {4, 4, kernels::kStartEarly}, false,
        sum_of_two(Float32, Aligned, Transposed, Float32));
  check(kMapMicrotiles, {8, 3, kernels::kAreWhole}, false,
        sum_of_two(UInt8, Interleaved, Same, UInt8));
  for (const uint8_t is_aligned : {0, 1})
    check(kMapWindows, {16, 4, is_aligned}, false, sum_of_two(UInt8, InWindow, InWindow, UInt8));
  check(kLines, {4, 4, kernels::kInRegistersWhole}, false, less_its_deviation());
  check(kLines, {1, 2, kernels::kInCache}, true, less_its_deviation());
  check(kReduce, {4, 4, kAlong}, false, reducing(Sum, Float32, Float16));
  check(kReduce, {1, 2, kAcross}, true, reducing(Sum, Complex128, Complex128));
  check(kReduce, {2, 2, kApart}, false, reducing(Product, Complex64, Complex64));
  check(kReduce, {8, 2, kAcross}, false, reducing(Minimum, Bool, Bool));
  check(kReduce, {2, 1, kAlong}, false, reducing(Maximum, Int16, Int16));
  check(kReduce, {1, 1, kAlong}, false, reducing(Hypot, Float64, Float64));
  check(kReduce, {4, 2, kAcross}, true, reducing(ArgMaximum, Float32, Int64));
  check(kReduce, {4, 2, kAlong}, false, sum_of_two(Int8, Aligned, Same, Int64, ArgMinimum, true));
  check(kReduce, {2, 2, kAlong}, false, reducing(Deviation, Float64, Float64));
  check(kScan, {4, 4, kAlong}, false, reducing(Sum, Float32, BFloat16));
  check(kScan, {2, 4, kAcross}, true, reducing(Product, Int64, Int64));
  check(kLongScan, {4, 4, 0}, false, reducing(Sum, Float32, BFloat16));
  check(kScan, {1, 1, kAlong}, false, reducing(LogSumExp, Float32, Float32));
}

TEST_F(Nvrtc, CompilesOurOwnMathematics) {
  using enum Operation;
  for (const DType dtype : {Float32, Float64, Complex64}) {
    const ProgramForm form{
        1, 1, 0, 6, {}, false, {{{dtype, Pattern::Aligned}, {dtype, Pattern::Aligned, 6}}}};
    std::vector<Node> nodes{{Node::Load, dtype}};
    for (const Operation operation : {dtype == Complex64 ? Sqrt : Cbrt, Log2, Log10, Sin, Cos, Pow})
      nodes.push_back({Node::Apply, dtype, operation, 0, {static_cast<NodeId>(nodes.size() - 1)}});
    const std::string program = program_of(form, nodes);
    const KernelKey key{&kMapItems, {}, {2, 1}, false, program};
    EXPECT_TRUE(compile(key, {90, kDriverVersion}).starts_with(kElfMagic)) << to_text(key);
  }
}

TEST_F(Nvrtc, CompilesEverySampler) {
  using enum Operation;
  const ProgramForm form{
      1, 1, 0, 6, {}, false, {{{UInt64, Pattern::Aligned}, {Float64, Pattern::Aligned, 9}}}};
  std::vector<Node> nodes{{Node::Load, UInt64}};
  const auto add = [&](Operation operation, DType dtype) {
    const auto last = static_cast<NodeId>(nodes.size() - 1);
    nodes.push_back({Node::Apply, dtype, operation, 0, {0, last, last}});
  };
  for (const Operation operation : {Philox, DrawBelow, DrawHypergeometric}) add(operation, UInt64);
  nodes.push_back({Node::Cast, Float64, {}, 0, {3}});
  for (const Operation operation : {DrawGamma, DrawPoisson, DrawBinomial, DrawVonMises, DrawZipf})
    add(operation, Float64);
  const std::string program = program_of(form, nodes);
  EXPECT_TRUE(compile({&kMapItems, {}, {2, 1}, false, program}, {90, kDriverVersion})
                  .starts_with(kElfMagic));
}

TEST_F(Nvrtc, CompilesAUsersStatements) {
  const UserFunction function{
      "mixed",
      "float twice(float v) { return 2 * v; }",
      "z = twice(erf(x)) * pow(z, 2) + fmaxf(x, NAN) + abs(z) + round(x) + isnan(x) + exp(x)",
      {{"x", {}, 'T'}},
      {{"z", Complex64}}};
  const ProgramForm form{.inputs = 2,
                         .outputs = 1,
                         .axes = 6,
                         .operands = {{{Float16}, {Complex64}, {Complex64, Pattern::Aligned, 1}}}};
  const Node nodes[] = {{Node::Load, Float16, {}, 0, {0}}, {Node::Load, Complex64, {}, 0, {1}}};
  const std::string program = std::string(reinterpret_cast<const char*>(&form), sizeof form)
                                  .append(reinterpret_cast<const char*>(nodes), sizeof nodes);
  EXPECT_TRUE(compile({&kMapItems, {}, {2, 1}, false, program, &function}, {90, kDriverVersion})
                  .starts_with(kElfMagic));
}

TEST_F(Nvrtc, TellsARawKernelsParameters) {
  const IsthmusRawSource source{R"(
      #define T clobbered
      struct Pair { short a; double b; };
      struct Unknown;
      namespace ops {
      template <class Real, int>
      __global__ void k(const Real* __restrict__, volatile unsigned*, const long long, float4*, Pair,
                        const void*, Unknown*, bool, const short (*)[3]) {}
      })",
                                "ops::k<float, 2>"};
  const cuda::RawBinary binary = cuda::compile_raw(source, {90, kDriverVersion});
  EXPECT_TRUE(binary.symbol.starts_with("_ZN3ops1kIfLi2E")) << binary.symbol;
  std::vector<std::array<uint32_t, 5>> found;
  found.reserve(binary.parameters.size());
  for (const auto& [passing, code, number_bytes, bytes, alignment] : binary.parameters)
    found.push_back({passing, code, number_bytes, bytes, alignment});
  const decltype(found) expected = {
      {kIsthmusConstPointer, 2, 4, 4, 4}, {kIsthmusPointer, 1, 4, 4, 4},
      {kIsthmusByValue, 0, 8, 8, 8},      {kIsthmusPointer, 2, 4, 16, 16},
      {kIsthmusByValue, 0, 0, 16, 8},     {kIsthmusConstPointer, 0, 0, 0, 0},
      {kIsthmusPointer, 0, 0, 0, 0},      {kIsthmusByValue, 6, 1, 1, 1},
      {kIsthmusConstPointer, 0, 2, 6, 2}};
  EXPECT_EQ(found, expected);
  EXPECT_TRUE(raises(RuntimeError, "mine(2)", [] {
    cuda::compile_raw({"\nno_such_type x;", "mine"}, {80, kDriverVersion});
  }));
}

TEST_F(Nvrtc, GivesPtxForAGpuNewerThanItself) {
  const std::string binary = compile({&kRamp, {Int8, Int64}}, {990, 13990});
  EXPECT_NE(binary.find(".entry isthmus_main"), std::string::npos);
}

TEST_F(Nvrtc, SaysWhatToInstallWhenNoVersionServes) {
  EXPECT_TRUE(raises(RuntimeError, "isthmus[cuda12]", [] { cuda::compile("", {20, 13000}); }));
  EXPECT_TRUE(raises(RuntimeError, "isthmus[cuda12]", [] { cuda::compile("", {80, 11000}); }));
}

TEST_F(Nvrtc, ReportsItsLog) {
  EXPECT_TRUE(raises(RuntimeError, "no_such_type",
                     [] { cuda::compile("no_such_type x;", {80, kDriverVersion}); }));
}

}  // namespace
}  // namespace isthmus::gpu_tests
