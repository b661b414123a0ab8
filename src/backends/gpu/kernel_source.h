// Naming a kernel, and writing its source.
#pragma once

#include <bit>
#include <string>

#include "core/dtype.h"

namespace isthmus::gpu {

// The templates in kernels/.
enum class Family : uint8_t { Strided, Tiled, Transpose, Fill, Ramp };

// All that a kernel is specialised on: types and the class of the layout, never sizes.
struct KernelKey {
  Family family{};
  DType to{};
  DType from{};
  std::array<uint8_t, 4> numbers{};  // the template's arguments after its types
  bool wide = false;                 // 64-bit indices, and room for more axes

  uint64_t bits() const { return std::bit_cast<uint64_t>(*this); }
};

template <class... Numbers>
constexpr std::array<uint8_t, 4> numbers(Numbers... values) {
  return {static_cast<uint8_t>(values)...};
}

// The type that stands for all of its size where bits are only moved, so that they share kernels.
DType mover(int64_t itemsize);

// The template and its arguments: "copy_tiled<Float32, UInt8, 4, 16, 0>".
std::string to_text(KernelKey key);

// A whole program, which includes nothing.
std::string kernel_source(KernelKey key, std::string_view dialect);

}  // namespace isthmus::gpu
