// Comparisons, logic, bits and selection.
#pragma once

#include "kernels/math.h"

namespace isthmus::kernels {

#define ISTHMUS_RELATION(Functor, relation)                                 \
  struct Functor {                                                          \
    template <class T>                                                      \
    ISTHMUS_INLINE Bool operator()(T x, T y) const {                        \
      return math::to_bool(math::to_number(x) relation math::to_number(y)); \
    }                                                                       \
  };
ISTHMUS_RELATION(Less, <)
ISTHMUS_RELATION(LessEqual, <=)
ISTHMUS_RELATION(Greater, >)
ISTHMUS_RELATION(GreaterEqual, >=)
#undef ISTHMUS_RELATION

struct Equal {
  template <class T>
  ISTHMUS_INLINE Bool operator()(T x, T y) const {
    if constexpr (kIsComplex<T>)
      return math::to_bool((x.real == y.real) & (x.imag == y.imag));
    else
      return math::to_bool(math::to_number(x) == math::to_number(y));
  }
};

struct NotEqual {
  template <class T>
  ISTHMUS_INLINE Bool operator()(T x, T y) const {
    return math::to_bool(Equal{}(x, y).bits == 0);
  }
};

#define ISTHMUS_BITWISE(Functor, symbol)                             \
  struct Functor {                                                   \
    template <class T>                                               \
    ISTHMUS_INLINE T operator()(T x, T y) const {                    \
      using Number = math::Choose<kSame<T, Bool>, UInt8, T>;         \
      return {Number(math::to_number(x) symbol math::to_number(y))}; \
    }                                                                \
  };
ISTHMUS_BITWISE(BitwiseAnd, &)
ISTHMUS_BITWISE(BitwiseOr, |)
ISTHMUS_BITWISE(BitwiseXor, ^)
#undef ISTHMUS_BITWISE

struct BitwiseInvert {
  template <class T>
  ISTHMUS_INLINE T operator()(T x) const {
    if constexpr (kSame<T, Bool>)
      return math::to_bool(x.bits == 0);
    else
      return T(~x);
  }
};

using LogicalAnd = BitwiseAnd;
using LogicalOr = BitwiseOr;
using LogicalXor = BitwiseXor;
using LogicalNot = BitwiseInvert;

// In both shifts, a negative count is a very large one.
struct LeftShift {
  template <class T>
  ISTHMUS_INLINE T operator()(T x, T y) const {
    using Bits = math::Bits<T>;
    constexpr Bits kLast = 8 * sizeof(T) - 1;
    const Bits shifted = Bits(x) << (Bits(y) & kLast);
    return T(Bits(y) > kLast ? 0 : shifted);
  }
};

struct RightShift {
  template <class T>
  ISTHMUS_INLINE T operator()(T x, T y) const {
    using Bits = math::Bits<T>;
    constexpr Bits kLast = 8 * sizeof(T) - 1;
    const bool too_far = Bits(y) > kLast;
    const T shifted = T(x >> (too_far ? kLast : Bits(y)));
    return (too_far & !math::kIsSigned<T>) ? T(0) : shifted;
  }
};

struct Where {
  template <class T>
  ISTHMUS_INLINE T operator()(Bool condition, T x, T y) const {
    const bool first = condition.bits != 0;
    if constexpr (kIsComplex<T>)
      return {first ? x.real : y.real, first ? x.imag : y.imag};
    else if constexpr (kSame<T, Bool> || kIsSmallFloat<T>)
      return math::unchanged(T{first ? x.bits : y.bits});
    else
      return first ? x : y;
  }
};

}  // namespace isthmus::kernels
