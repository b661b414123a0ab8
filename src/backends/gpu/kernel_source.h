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
  bool wide = false;    // 64-bit indices, and room for more axes
  uint8_t vector = 1;   // elements per store
  uint8_t granule = 0;  // Tiled: bytes per load
  uint8_t across = 0;   // Transpose: squares in a tile
  uint8_t down = 0;

  uint64_t bits() const { return std::bit_cast<uint64_t>(*this); }
};

// The type that stands for all of its size where bits are only moved, so that they share kernels.
DType mover(int64_t itemsize);

// The template and its arguments: "copy_tiled<Float32, UInt8, 4, 16>".
std::string to_text(KernelKey key);

// A whole program, which includes nothing.
std::string kernel_source(KernelKey key, std::string_view dialect);

}  // namespace isthmus::gpu
