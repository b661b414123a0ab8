// One vector of float32 from and to float16, by the CPU's own conversions. They agree with
// small_float.h in every bit, NaNs included.
#pragma once

#include "backends/host/isa/vector.h"

namespace isthmus::host::isa {

#if defined(__AVX2__) && defined(__F16C__)
ISTHMUS_LOOP_INLINE void widen_float16s(std::byte* dst, const std::byte* src) {
#if defined(__AVX512BW__)
  store(dst, _mm512_cvtph_ps(load<__m256i>(src)));
#else
  store(dst, _mm256_cvtph_ps(load<__m128i>(src)));
#endif
}

ISTHMUS_LOOP_INLINE void round_to_float16s(std::byte* dst, const std::byte* src) {
#if defined(__AVX512BW__)
  store(dst, _mm512_cvtps_ph(load<__m512>(src), _MM_FROUND_TO_NEAREST_INT));
#else
  store(dst, _mm256_cvtps_ph(load<__m256>(src), _MM_FROUND_TO_NEAREST_INT));
#endif
}
#endif

}  // namespace isthmus::host::isa
