// The one definition of a cast between element types, for every back end.
//
// Values in range convert as in NumPy (bfloat16 and float8 go through float32, as in PyTorch and
// ml_dtypes). Where C leaves the result undefined, floats saturate and NaN becomes 0.
#pragma once

#include "kernels/small_float.h"
#include "kernels/types.h"

namespace isthmus::kernels {

template <class Integer, class Float>
ISTHMUS_INLINE Integer saturate(Float x) {
  constexpr bool kSigned = static_cast<Integer>(-1) < static_cast<Integer>(1);
  constexpr auto kMax = static_cast<Integer>(~UInt64{0} >> (64 - 8 * sizeof(Integer) + kSigned));
  constexpr auto kMin = static_cast<Integer>(~kMax);
  constexpr auto kLow = static_cast<Float>(kMin);
  constexpr Float kPastHigh = static_cast<Float>((kMax >> 1) + 1) * 2;
  const Float inside = ((x > kLow) & (x < kPastHigh)) ? x : Float{0};
  auto result = static_cast<Integer>(inside);
  result = x >= kPastHigh ? kMax : result;
  return x <= kLow ? kMin : result;
}

// Rounding to odd keeps enough of `x` that a second rounding, to float16, acts as the only one.
template <class Double>
ISTHMUS_INLINE float round_to_odd(Double x) {
  const auto nearest = static_cast<float>(x);
  const Double back = nearest;
  const UInt32 overshot = x > 0 ? back > x : back < x;
  const UInt32 inexact = (back > x) | (back < x);
  return bit_cast<float>((bit_cast<UInt32>(nearest) - overshot) | inexact);
}

template <class To, class From>
ISTHMUS_INLINE To cast(From x) {
  if constexpr (kSame<From, Bool>) {
    return cast<To>(static_cast<UInt8>(x.bits != 0));
  } else if constexpr (kSame<To, From>) {
    return x;
  } else if constexpr (kIsSmallFloat<From>) {
    return cast<To>(widen(x));
  } else if constexpr (kIsComplex<From>) {
    if constexpr (kIsComplex<To>) {
      using Part = decltype(To::real);
      return {static_cast<Part>(x.real), static_cast<Part>(x.imag)};
    } else if constexpr (kSame<To, Bool>) {
      return {static_cast<UInt8>((x.real != 0) | (x.imag != 0))};
    } else {
      return cast<To>(x.real);
    }
  } else if constexpr (kSame<To, Bool>) {
    return {static_cast<UInt8>(x != 0)};
  } else if constexpr (kIsComplex<To>) {
    return {static_cast<decltype(To::real)>(x), 0};
  } else if constexpr (kSame<To, Float16> && kSame<From, double>) {
    return narrow<To>(round_to_odd(x));
  } else if constexpr (kIsSmallFloat<To>) {
    return narrow<To>(static_cast<float>(x));
  } else if constexpr (kIsNativeFloat<From> && !kIsNativeFloat<To>) {
    return saturate<To>(x);
  } else {
    return static_cast<To>(x);  // NOLINT(bugprone-signed-char-misuse): Int8 is a number
  }
}

}  // namespace isthmus::kernels
