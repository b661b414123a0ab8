#include "backends/gpu/kernel_source.h"

#include "core/format.h"
#include "drivers/driver.h"

namespace isthmus::gpu {
namespace {

constexpr std::string_view kTypes =
#include "embedded/types.inc"
    ;
constexpr std::string_view kCommon =
#include "embedded/common.inc"
    ;
constexpr std::string_view kStrided =
#include "embedded/strided.inc"
    ;
constexpr std::string_view kTiled =
#include "embedded/tiled.inc"
    ;
constexpr std::string_view kTranspose =
#include "embedded/transpose.inc"
    ;
constexpr std::string_view kGenerate =
#include "embedded/generate.inc"
    ;

struct FamilyInfo {
  std::string_view source;
  const char* function;
  const char* header;
  int types;
  int numbers;
  bool reads;
};

// By Family.
constexpr std::array kFamilies = {
    FamilyInfo{kStrided, "copy_strided", "StridedHeader", 2, 1, true},
    FamilyInfo{kTiled, "copy_tiled", "TiledHeader", 2, 3, true},
    FamilyInfo{kTranspose, "transpose", "TransposeHeader", 1, 2, true},
    FamilyInfo{kGenerate, "fill", "FillHeader", 1, 1, false},
    FamilyInfo{kGenerate, "ramp", "RampHeader", 2, 0, false},
};

// C++ for OpenCL allows neither a template as a kernel nor local memory outside one.
constexpr std::string_view kEntryPoint = R"(
using namespace isthmus::kernels;
using Parameter = Arguments<{}, {}>;
ISTHMUS_KERNEL {}(ISTHMUS_GLOBAL char* dst, {}ISTHMUS_LAST_PARAMETER(Parameter)) {
  ISTHMUS_BEGIN_KERNEL
  {}(dst, {}arguments, scratch);
}
ISTHMUS_AFTER_KERNEL
)";

}  // namespace

DType mover(int64_t itemsize) {
  return itemsize == 16 ? DType::Complex128 : *find_dtype(DTypeKind::Unsigned, itemsize);
}

std::string to_text(KernelKey key) {
  // Moving sixteen bytes must not need a device with float64.
  const bool moves_vectors = key.to == mover(16) && key.from == key.to;
  const char* to = moves_vectors ? "Word<16>" : info(key.to).kernel_type;
  const char* from = moves_vectors ? to : info(key.from).kernel_type;
  const FamilyInfo& family = kFamilies[static_cast<size_t>(key.family)];
  std::string name = text("{}<{}", family.function, to);
  if (family.types == 2) name += text(", {}", from);
  for (int i = 0; i < family.numbers; ++i) name += text(", {}", key.numbers[i]);
  return name + ">";
}

std::string kernel_source(KernelKey key, std::string_view dialect) {
  const FamilyInfo& family = kFamilies[static_cast<size_t>(key.family)];
  std::string source;
  for (const std::string_view part : {kTypes, dialect, kCommon, family.source}) source += part;
  return source + text(kEntryPoint, family.header, key.wide ? "Int64" : "Int32",
                       ISTHMUS_KERNEL_NAME, family.reads ? "ISTHMUS_GLOBAL const char* src, " : "",
                       key, family.reads ? "src, " : "");
}

}  // namespace isthmus::gpu
