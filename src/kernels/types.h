// Element types as kernels see them.
//
// Headers in this folder are also device code: they are C++17 and include nothing from the
// standard library, which run-time compilers lack.
#pragma once

#if defined(__CUDACC__) || defined(__CUDACC_RTC__)
#define ISTHMUS_INLINE __device__ __forceinline__
#else
#define ISTHMUS_INLINE inline __attribute__((always_inline))
#endif

namespace isthmus::kernels {

using Int8 = signed char;
using Int16 = short;
using Int32 = int;
using Int64 = long;
using UInt8 = unsigned char;
using UInt16 = unsigned short;
using UInt32 = unsigned int;
using UInt64 = unsigned long;
using Float32 = float;
using Float64 = double;
static_assert(sizeof(Int64) == 8, "Isthmus needs an LP64 platform");

// Not C++'s bool: foreign arrays hold true as any non-zero byte.
struct Bool {
  UInt8 bits;
};
struct Float16 {
  UInt16 bits;
};
struct BFloat16 {
  UInt16 bits;
};
struct Float8E4M3 {
  UInt8 bits;
};
struct Float8E5M2 {
  UInt8 bits;
};
template <class T>
struct Complex {
  T real, imag;
};
using Complex64 = Complex<float>;
using Complex128 = Complex<double>;

template <int kBytes>
struct UnsignedOf;
template <>
struct UnsignedOf<1> {
  using Type = UInt8;
};
template <>
struct UnsignedOf<2> {
  using Type = UInt16;
};
template <>
struct UnsignedOf<4> {
  using Type = UInt32;
};
template <>
struct UnsignedOf<8> {
  using Type = UInt64;
};

template <class A, class B>
constexpr bool kSame = false;
template <class A>
constexpr bool kSame<A, A> = true;

template <class T>
constexpr bool kIsComplex = kSame<T, Complex64> || kSame<T, Complex128>;
template <class T>
constexpr bool kIsNativeFloat = kSame<T, float> || kSame<T, double>;
template <class T>
constexpr bool kIsSmallFloat =
    kSame<T, Float16> || kSame<T, BFloat16> || kSame<T, Float8E4M3> || kSame<T, Float8E5M2>;

template <class To, class From>
ISTHMUS_INLINE To bit_cast(From from) {
  union {
    From from;
    To to;
  } both{from};
  return both.to;
}

}  // namespace isthmus::kernels
