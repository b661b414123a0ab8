#include "exchange/narrowing.h"

#include <cstring>

#include "core/embedder.h"
#include "core/error.h"
#include "ops/slabs.h"
#include "ops/views.h"

namespace isthmus {
namespace {

// Device data is read back a slab at a time.
bool fits_in_32_bits(const Array& array) {
  const uint64_t bias = array.dtype == DType::Int64 ? uint64_t{1} << 31 : 0;
  uint64_t all_bits = 0;
  const Array sorted = permute_dims(array, array.layout.axes_by_stride());
  for_each_slab(sorted.shape(), kSlabBytes / 8, Cut::FirstAxis, [&](const Slab& slab) {
    if (all_bits >> 32 != 0) return;
    embedder.check_interrupt();
    const Array part = readable_on_host(slab.of(sorted));
    for (int64_t i = 0, size = part.size(); i < size; ++i) {
      uint64_t value = 0;
      std::memcpy(&value, part.data + 8 * i, 8);
      all_bits |= value + bias;
    }
  });
  return all_bits >> 32 == 0;
}

}  // namespace

std::optional<DType> narrower(DType dtype) {
  const int64_t number_size = itemsize(dtype) / (kind(dtype) == DTypeKind::Complex ? 2 : 1);
  return number_size == 8 ? find_dtype(kind(dtype), itemsize(dtype) / 2) : std::nullopt;
}

DType narrow_for(const Consumer& consumer, const Source& source, std::optional<DType> asked) {
  const DType wide = asked.value_or(source.array.dtype);
  const std::string setting = consumer.missing_64_bit_setting();
  if (setting.empty()) return wide;
  const DType narrow = *narrower(wide);
  const bool may_narrow = !asked && is_integer(wide);
  if (may_narrow && fits_in_32_bits(source.values())) return narrow;
  fail(ValueError,
       "{} has no {} while {} is off{}. Turn that on, or pass dtype={} to accept the loss.",
       consumer.name, wide, setting,
       may_narrow ? text(", and some values do not fit in {}", narrow) : "", narrow);
}

}  // namespace isthmus
