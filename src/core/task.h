// A Task is one piece of work for a Queue: pointers, types and strides, with every check done.
//
// What a back end may assume of any Task:
// - It is not empty, and has passed `simplify`.
// - No operand overlaps a destination, and no destination overlaps itself.
// - An operand on a device other than the host is aligned to its item size. Host operands may have
//   any alignment.
// - Opaque types are only ever copied to the same type.
#pragma once

#include <cstddef>
#include <span>
#include <variant>

#include "core/dims.h"
#include "core/dtype.h"
#include "core/scalar.h"

namespace isthmus {

class Buffer;

struct Operand {
  std::byte* data;  // the element whose indices are all zero
  DType dtype;
  Dims strides;    // in elements
  Buffer* buffer;  // where the memory lives; null for a back end's own scratch
};

// dst = cast(src), as kernels/cast.h defines it, so bool to bool writes 0 or 1. If the operands
// live on two devices the Task goes to the one that is not the host, or else to dst's.
struct CopyTask {
  Dims shape;
  Operand dst;
  Operand src;
};

// dst = value, which has dst's type.
struct FillTask {
  Dims shape;
  Operand dst;
  Scalar value;
};

// dst[i] = cast(start + i * step) over a contiguous dst. Both scalars are int64 (the sum wraps),
// or both float64 (the product is rounded before the sum).
struct RampTask {
  int64_t size;
  Operand dst;
  Scalar start;
  Scalar step;
};

using Task = std::variant<CopyTask, FillTask, RampTask>;

// Rewrites a non-empty iteration space into its simplest equal: drops length-1 axes, flips and
// sorts axes until the first operand's strides are positive and descending, and merges neighbours
// that every operand walks as one. At least one axis remains.
void simplify(Dims& shape, std::span<Operand* const> operands);

inline void simplify(CopyTask& task) { simplify(task.shape, std::array{&task.dst, &task.src}); }
inline void simplify(FillTask& task) { simplify(task.shape, std::array{&task.dst}); }

}  // namespace isthmus
