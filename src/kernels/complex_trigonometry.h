// Complex circular and hyperbolic functions. The inverses follow Kahan's "Branch Cuts for Complex
// Elementary Functions": on a cut, the sign of zero chooses the side.
#pragma once

#include "kernels/complex_exponential.h"

namespace isthmus::kernels::math {

// (u cosh x, v sinh x). A zero factor gives zero, even beside an infinity or a NaN.
template <class T>
ISTHMUS_OUTLINE Complex<T> weigh_hyperbolics(T x, T u, T v) {
  const T signed_v = copysign(T(1), x) * v;
  if (x == 0) return {u, is_nan(v) ? x : x * v};
  Complex<T> result;
  if (fabs(x) > kSafeExponent<T>) {
    const T root = exp(fabs(x) / 2);
    result = {root / 2 * u * root, root / 2 * signed_v * root};
  } else {
    result = {cosh(x) * u, sinh(x) * v};
  }
  return {u == 0 ? u : result.real, v == 0 ? signed_v : result.imag};
}

template <class T>
ISTHMUS_OUTLINE Complex<T> cosh(Complex<T> z) {
  if (is_infinite(z.real) && !is_finite(z.imag)) return {infinity<T>(), not_a_number<T>()};
  return weigh_hyperbolics(z.real, cos(z.imag), sin(z.imag));
}

template <class T>
ISTHMUS_OUTLINE Complex<T> sinh(Complex<T> z) {
  if (is_infinite(z.real) && !is_finite(z.imag)) return {z.real, not_a_number<T>()};
  return swap(weigh_hyperbolics(z.real, sin(z.imag), cos(z.imag)));
}

template <class T>
ISTHMUS_OUTLINE Complex<T> tanh(Complex<T> z) {
  constexpr T kSaturated = sizeof(T) == 4 ? 10 : 20;  // tanh rounds to 1
  const T x = z.real;
  const T y = z.imag;
  if (is_infinite(x)) return {copysign(T(1), x), copysign(T(0), y)};
  if (y == 0) return {tanh(x), y};
  if (!is_finite(y)) return {x == 0 ? x : not_a_number<T>(), not_a_number<T>()};
  const T sine = sin(y);
  const T cosine = cos(y);
  if (fabs(x) > kSaturated) {
    const T decay = 2 * exp(-fabs(x));
    return {copysign(T(1), x), sine * cosine * decay * decay};
  }
  const T rise = sinh(x);
  const T divisor = fma(rise, rise, cosine * cosine);
  return {rise * sqrt(fma(rise, rise, T(1))) / divisor, sine * cosine / divisor};
}

template <class T>
ISTHMUS_INLINE Complex<T> cos(Complex<T> z) {
  return cosh(Complex<T>{-z.imag, z.real});
}
template <class T>
ISTHMUS_INLINE Complex<T> sin(Complex<T> z) {
  return swap(sinh(swap(z)));
}
template <class T>
ISTHMUS_INLINE Complex<T> tan(Complex<T> z) {
  return swap(tanh(swap(z)));
}

// asin(z) is atan2(z.real, adjacent) + i height.
template <class T>
struct Arc {
  T adjacent, height;
};

template <class T>
ISTHMUS_OUTLINE Arc<T> arc_of(Complex<T> z) {
  if (fabs(z.real) > kWhole<T> || fabs(z.imag) > kWhole<T>)
    return {fabs(z.imag), copysign(log_modulus(z) + kLn2<T>, z.imag)};
  const Complex<T> below = sqrt(Complex<T>{1 - z.real, -z.imag});
  const Complex<T> above = sqrt(Complex<T>{1 + z.real, z.imag});
  const T adjacent = below.real * above.real - below.imag * above.imag;
  return {z.real == 0 ? T(1) : adjacent, asinh(below.real * above.imag - below.imag * above.real)};
}

template <class T>
ISTHMUS_OUTLINE Complex<T> asin(Complex<T> z) {
  const Arc<T> arc = arc_of(z);
  return {atan2(z.real, arc.adjacent), arc.height};
}

template <class T>
ISTHMUS_OUTLINE Complex<T> acos(Complex<T> z) {
  const Arc<T> arc = arc_of(z);
  return {atan2(arc.adjacent, z.real), -arc.height};
}

template <class T>
ISTHMUS_INLINE Complex<T> asinh(Complex<T> z) {
  return swap(asin(swap(z)));
}

template <class T>
ISTHMUS_INLINE Complex<T> acosh(Complex<T> z) {
  const Complex<T> circular = acos(z);
  return {fabs(circular.imag), copysign(circular.real, z.imag)};
}

template <class T>
ISTHMUS_OUTLINE Complex<T> atanh(Complex<T> z) {
  const T x = fabs(z.real);
  const T y = z.imag;
  if (x > kHuge<T> || fabs(y) > kHuge<T>) {
    const T real = is_infinite(z) ? T(0) : divide(Complex<T>{1, 0}, z).real;
    const bool unknown = is_nan(z) && !is_infinite(y);
    return {copysign(real, z.real), unknown ? not_a_number<T>() : copysign(kHalfPi<T>, y)};
  }
  const T gap = 1 - x;
  T real = x;
  if (gap == 0 && fabs(y) < 1 / kHuge<T>)
    real = (kLn2<T> - log(fabs(y))) / 2;
  else if (x != 0)
    real = log1p(4 * x / (gap * gap + y * y)) / 4;
  return {copysign(real, z.real), atan2(2 * y, fma(-y, y, gap * (1 + x))) / 2};
}

template <class T>
ISTHMUS_INLINE Complex<T> atan(Complex<T> z) {
  return swap(atanh(swap(z)));
}

}  // namespace isthmus::kernels::math
