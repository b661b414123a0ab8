// Casts between contiguous rows. The compiler vectorises kernels/cast.h over batches of a fixed
// length, which need no loop for a remainder and so stay small.
#include "kernels/cast.h"

#include <algorithm>
#include <array>
#include <limits>
#include <type_traits>

#include "backends/host/element.h"
#include "backends/host/isa/float16.h"
#include "backends/host/isa/loops.h"
#include "backends/host/isa/vector.h"

namespace isthmus::host::isa {
namespace {

using namespace kernels;

// Two vectors of the narrower type, or one if that is bytes.
template <class To, class From>
constexpr int64_t kBatch =
    std::min(kVectorBytes, 2 * kVectorBytes / int64_t{std::min(sizeof(To), sizeof(From))});

// The float that `cast` would narrow to float16, where that is not the nearest one.
struct OddFloat {
  float bits;
};

// As round_to_odd, wherever float16 is neither zero nor infinite. Adding the mask carries into the
// last bit that is kept.
ISTHMUS_LOOP_INLINE float odd_float(double x) {
  constexpr UInt64 kDropped = (UInt64{1} << 29) - 1;
  const auto bits = bit_cast<UInt64>(x);
  return static_cast<float>(bit_cast<double>((((bits & kDropped) + kDropped) | bits) & ~kDropped));
}

template <class To, class From>
ISTHMUS_LOOP_INLINE To convert(From x) {
  if constexpr (kSame<To, OddFloat>)
    return {odd_float(cast<double>(x))};
  else if constexpr (kSame<From, Bool>)  // a minimum vectorises where a comparison does not
    return cast<To>(std::min<UInt8>(x.bits, 1));
  else
    return cast<To>(x);
}

template <class To, class From>
ISTHMUS_LOOP_INLINE void cast_batch(std::byte* __restrict dst, const std::byte* __restrict src) {
#if !defined(__clang__)
#pragma GCC ivdep
#endif
  for (int64_t i = 0; i < kBatch<To, From>; ++i)
    store_element(dst, i, convert<To>(load_element<From>(src, i)));
}

#if defined(__AVX2__)
// Eight values as integers, with NaN as 0 and nothing above `high`. What is below
// the range of Int32 becomes its minimum.
template <class From>
ISTHMUS_LOOP_INLINE __m256i truncate_eight(const std::byte* src, From high) {
  if constexpr (kSame<From, float>) {
    const auto x = load<__m256>(src);
    const __m256 number = _mm256_and_ps(x, _mm256_cmp_ps(x, x, _CMP_ORD_Q));
    return _mm256_cvttps_epi32(_mm256_min_ps(number, _mm256_set1_ps(high)));
  } else {
    const auto four = [&](const std::byte* at) {
      const auto x = load<__m256d>(at);
      const __m256d number = _mm256_and_pd(x, _mm256_cmp_pd(x, x, _CMP_ORD_Q));
      return _mm256_cvttpd_epi32(_mm256_min_pd(number, _mm256_set1_pd(high)));
    };
    return _mm256_set_m128i(four(src + sizeof(__m256d)), four(src));
  }
}

// The packing instructions saturate by themselves. The vectoriser would instead narrow three masks
// along with the values, at several times the cost.
template <class To, class From>
  requires(std::is_integral_v<To> && sizeof(To) <= 2 && kIsNativeFloat<From>)
ISTHMUS_LOOP_INLINE void cast_batch(std::byte* __restrict dst, const std::byte* __restrict src) {
  constexpr From kHigh = std::numeric_limits<To>::max();
#pragma GCC unroll 4
  for (int64_t i = 0; i < kBatch<To, From>; i += 16) {
    const __m256i a = truncate_eight(src + i * sizeof(From), kHigh);
    const __m256i b = truncate_eight(src + (i + 8) * sizeof(From), kHigh);
    const __m256i mixed = kSame<To, UInt16> ? _mm256_packus_epi32(a, b) : _mm256_packs_epi32(a, b);
    const __m256i words = _mm256_permute4x64_epi64(mixed, 0b11'01'10'00);
    const __m128i low = _mm256_castsi256_si128(words);
    const __m128i high = _mm256_extracti128_si256(words, 1);
    if constexpr (sizeof(To) == 2)
      store(dst + 2 * i, words);
    else
      store(dst + i, kSame<To, UInt8> ? _mm_packus_epi16(low, high) : _mm_packs_epi16(low, high));
  }
}
#endif

#if defined(__AVX2__) && !defined(__AVX512DQ__)
// AVX2 cannot convert integers of 64 bits. But the sum of this and a whole number below kSmall has
// that number in its low bits. A batch with a larger one is done again, element by element.
constexpr double kSmall = 0x1p51;
constexpr double kCarrier = 3 * kSmall;

template <class To, class From>
[[gnu::noinline]] void cast_singly(std::byte* dst, const std::byte* src) {
  for (int64_t i = 0; i < kBatch<To, From>; ++i)
    store_element(dst, i, cast<To>(load_element<From>(src, i)));
}

template <class To, class From>
  requires(std::is_integral_v<To> && kIsNativeFloat<From> && sizeof(To) + sizeof(From) >= 12)
ISTHMUS_LOOP_INLINE void cast_batch(std::byte* __restrict dst, const std::byte* __restrict src) {
  constexpr double kLow = std::max<double>(std::numeric_limits<To>::min(), 1 - kSmall);
  constexpr double kHigh = std::min<double>(std::numeric_limits<To>::max(), kSmall - 1);
  Vector<Int64> fits = ~Vector<Int64>{};
#pragma GCC unroll 4
  for (int64_t i = 0; i < kBatch<To, From>; i += 4) {
    const std::byte* at = src + i * sizeof(From);
    const __m256d x = kSame<From, float> ? _mm256_cvtps_pd(load<__m128>(at)) : load<__m256d>(at);
    const __m256d whole = _mm256_round_pd(x, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
    fits &= (whole >= kLow) & (whole <= kHigh);
    const auto bits =
        reinterpret_cast<Vector<UInt64>>(whole + kCarrier) - bit_cast<UInt64>(kCarrier);
    store(dst + i * sizeof(To), __builtin_convertvector(bits, Vector<To, 4 * sizeof(To)>));
  }
  if (_mm256_movemask_pd(reinterpret_cast<__m256d>(fits)) != 0b1111) [[unlikely]]
    cast_singly<To, From>(dst, src);
}

template <class To, class From>
  requires(kIsNativeFloat<To> && std::is_integral_v<From> && sizeof(From) == 8)
ISTHMUS_LOOP_INLINE void cast_batch(std::byte* __restrict dst, const std::byte* __restrict src) {
  constexpr UInt64 kBias = std::is_signed_v<From> ? static_cast<UInt64>(kSmall) : 0;
  constexpr double kBase = 2 * kSmall + kBias;
  Vector<UInt64> excess{};
#pragma GCC unroll 4
  for (int64_t i = 0; i < kBatch<To, From>; i += 4) {
    const auto biased = load<Vector<UInt64>>(src + i * sizeof(From)) + kBias;
    excess |= biased >> 52;
    // Under another rounding mode the difference of equals would be -0.
    const __m256d x = reinterpret_cast<__m256d>(biased | bit_cast<UInt64>(2 * kSmall)) - kBase;
    const __m256d exact = _mm256_and_pd(x, reinterpret_cast<__m256d>(biased != kBias));
    if constexpr (kSame<To, float>)
      store(dst + i * sizeof(To), _mm256_cvtpd_ps(exact));
    else
      store(dst + i * sizeof(To), exact);
  }
  if (const auto bits = reinterpret_cast<__m256i>(excess); !_mm256_testz_si256(bits, bits))
      [[unlikely]]
    cast_singly<To, From>(dst, src);
}
#endif

#if defined(__AVX2__) && defined(__F16C__)
template <>
inline void cast_batch<Float16, float>(std::byte* dst, const std::byte* src) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < kBatch<Float16, float>; i += kVectorBytes / 4)
    round_to_float16s(dst + 2 * i, src + 4 * i);
}
template <>
inline void cast_batch<float, Float16>(std::byte* dst, const std::byte* src) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < kBatch<Float16, float>; i += kVectorBytes / 4)
    widen_float16s(dst + 4 * i, src + 2 * i);
}

// Pixels and samples become float16 often enough to skip the buffer of floats.
template <class To, class From>
constexpr bool kNarrowsAtOnce =
    kSame<To, Float16> && std::is_integral_v<From> && (sizeof(From) < 4 || kSame<From, Int32>);

template <class From>
ISTHMUS_LOOP_INLINE __m256i widen_eight(const std::byte* src) {
  if constexpr (sizeof(From) == 4) {
    return load<__m256i>(src);
  } else if constexpr (sizeof(From) == 2) {
    const auto x = load<__m128i>(src);
    return std::is_signed_v<From> ? _mm256_cvtepi16_epi32(x) : _mm256_cvtepu16_epi32(x);
  } else {
    const __m128i x = _mm_loadu_si64(src);
    return std::is_signed_v<From> ? _mm256_cvtepi8_epi32(x) : _mm256_cvtepu8_epi32(x);
  }
}

template <class To, class From>
  requires kNarrowsAtOnce<To, From>
ISTHMUS_LOOP_INLINE void cast_batch(std::byte* __restrict dst, const std::byte* __restrict src) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < kBatch<To, From>; i += 8) {
    const __m256 x = _mm256_cvtepi32_ps(widen_eight<From>(src + i * sizeof(From)));
    store(dst + i * sizeof(To), _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
  }
}
#else
template <class To, class From>
constexpr bool kNarrowsAtOnce = false;
#endif

// The last batch steps back over elements already done.
template <class To, class From>
[[gnu::noinline]] void cast_directly(std::byte* dst, const std::byte* src, int64_t count) {
  constexpr int64_t kLength = kBatch<To, From>;
  if (count < kLength) {
    for (int64_t i = 0; i < count; ++i)
      store_element(dst, i, convert<To>(load_element<From>(src, i)));
    return;
  }
  for (int64_t done = 0; done < count; done += kLength) {
    const int64_t first = done + kLength < count ? done : count - kLength;
    cast_batch<To, From>(dst + first * sizeof(To), src + first * sizeof(From));
  }
}

struct TwoSteps {
  CastLoop to_float;
  CastLoop from_float;
  int64_t src_size;
  int64_t dst_size;
};

[[gnu::noinline]] void cast_through_float(std::byte* dst, const std::byte* src, int64_t count,
                                          const TwoSteps& steps) {
  constexpr int64_t kPiece = 512;
  alignas(kLineBytes) std::byte floats[kPiece * sizeof(float)];
  for (int64_t done = 0; done < count; done += kPiece) {
    const int64_t piece = count - done < kPiece ? count - done : kPiece;
    steps.to_float(floats, src + done * steps.src_size, piece);
    steps.from_float(dst + done * steps.dst_size, floats, piece);
  }
}

// The small floats are defined through float, so each needs only its two loops with that.
template <class To, class From>
void cast_in_two_steps(std::byte* dst, const std::byte* src, int64_t count) {
  constexpr bool kRoundsOnce =
      kSame<To, Float16> && (kSame<From, double> || kSame<From, Complex128>);
  using Middle = std::conditional_t<kRoundsOnce, OddFloat, float>;
  static constexpr TwoSteps kSteps{&cast_directly<Middle, From>, &cast_directly<To, float>,
                                   sizeof(From), sizeof(To)};
  cast_through_float(dst, src, count, kSteps);
}

template <class To, class From>
constexpr CastLoop choose_loop() {
  constexpr bool kOneStep =
      kSame<To, From> || kSame<To, float> || kSame<From, float> || kNarrowsAtOnce<To, From>;
  if constexpr (!kOneStep && (kIsSmallFloat<To> || kIsSmallFloat<From>))
    return &cast_in_two_steps<To, From>;
  else if constexpr (std::is_integral_v<To> && std::is_integral_v<From>)
    return &cast_directly<std::make_unsigned_t<To>, From>;  // the same bits for either sign
  else
    return &cast_directly<To, From>;
}

#define ISTHMUS_ROW(type, ...) choose_loop<To, type>(),
template <class To>
constexpr std::array kLoopsTo = {ISTHMUS_READABLE_DTYPES(ISTHMUS_ROW)};
#undef ISTHMUS_ROW

#define ISTHMUS_ROW(type, ...) kLoopsTo<type>,
constexpr std::array kLoops = {ISTHMUS_READABLE_DTYPES(ISTHMUS_ROW)};
#undef ISTHMUS_ROW

}  // namespace

CastLoop find_cast(DType to, DType from) {
  return kLoops[static_cast<size_t>(to)][static_cast<size_t>(from)];
}

}  // namespace isthmus::host::isa
