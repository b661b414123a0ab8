// Evenly spaced values.
#include "backends/host/isa/loops.h"
#include "backends/host/isa/vector.h"

namespace isthmus::host::isa {
namespace {

constexpr int64_t kLanes = kVectorBytes / 8;

template <class T>
Vector<T> counting_from(int64_t first) {
  Vector<T> indices{};
  for (int64_t lane = 0; lane < kLanes; ++lane) indices[lane] = static_cast<T>(first + lane);
  return indices;
}

}  // namespace

void ramp_int64(uint64_t* dst, uint64_t start, uint64_t step, int64_t first, int64_t count) {
  Vector<uint64_t> values = start + counting_from<uint64_t>(first) * step;
  for (int64_t i = 0; i < count; i += kLanes, values += kLanes * step)
    store(reinterpret_cast<std::byte*>(dst + i), values);
}

// An index is exact as a double, since no array has 2^53 elements.
void ramp_float64(double* dst, double start, double step, int64_t first, int64_t count) {
  Vector<double> indices = counting_from<double>(first);
  for (int64_t i = 0; i < count; i += kLanes, indices += double{kLanes})
    store(reinterpret_cast<std::byte*>(dst + i), start + indices * step);
}

}  // namespace isthmus::host::isa
