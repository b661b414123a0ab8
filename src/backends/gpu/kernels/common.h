// What every kernel uses. Like all headers in this folder, it is compiled at run time, after the
// Driver's dialect, which defines:
//
//   ISTHMUS_GLOBAL, ISTHMUS_LOCAL      address spaces
//   ISTHMUS_KERNEL                     what precedes the entry point's name
//   ISTHMUS_LAST_PARAMETER(type)       declares `arguments`, and whatever must follow it
//   ISTHMUS_BEGIN_KERNEL               declares `scratch`, the group's local memory, aligned to 16
//   ISTHMUS_AFTER_KERNEL               anything that must follow the entry point
//   Word8, Word16                      types of that many bytes, which move in one access
//   group_index(), thread_index(), group_barrier()
//   multiply_high(a, b)                for UInt32 and UInt64
//   select_bytes(low, high, selector)  four of eight bytes, by the selector's four nibbles
//   start_copy(to, from), finish_copies()   from global to local memory, asynchronous if it can be
//
// It may also define:
//
//   ISTHMUS_NATIVE_FLOAT16   with native_widen and native_narrow, which must equal widen and narrow
//                            for all but NaNs
//   ISTHMUS_NATIVE_BFLOAT16  with native_narrow_to_bfloat16, likewise
//   ISTHMUS_NATIVE_FLOAT8    with native_saturate_to_float8<To>(float), whose low seven bits
//                            are the nearest finite magnitude, or all ones for a NaN
//   ISTHMUS_FLOAT16_ARITHMETIC   with native_add, native_subtract and native_multiply of Float16s,
//                            each correctly rounded
//   ISTHMUS_CONVERTS_WORDS   with word_to_float(Int32), for integers of fewer bits
//   ISTHMUS_STREAMS          with CUDA's __ldcs and __stcs
//   ISTHMUS_OWN_ATOMICS      with the four atomics below, if its compiler lacks Clang's builtins
//   ISTHMUS_SUB_GROUP_SIZE   with shuffle_word(word, thread): the word that `thread`, modulo that
//                            size, passes. Every thread of a sub-group must make the call.
//   ISTHMUS_MATCHES_LANES    for sub-groups of 32, with matching_lanes(byte): a bit for each thread
//                            that passes the same; sub_group_barrier(), which orders their local
//                            memory; and count_bits(word).
#pragma once

#include "backends/gpu/kernels/arguments.h"
#include "kernels/cast.h"

namespace isthmus::kernels {

template <class T, int kCount>
struct alignas(sizeof(T) * kCount) Pack {
  T at[kCount];
};

// The type that moves this many bytes in one access.
template <int kBytes>
struct WordOf : UnsignedOf<kBytes> {};
template <>
struct WordOf<8> {
  using Type = Word8;
};
template <>
struct WordOf<16> {
  using Type = Word16;
};
template <int kBytes>
using Word = typename WordOf<kBytes>::Type;

template <class T>
ISTHMUS_INLINE T load(ISTHMUS_GLOBAL const char* address) {
  const Word<sizeof(T)> word = *(ISTHMUS_GLOBAL const Word<sizeof(T)>*)address;
  return bit_cast<T>(word);
}

template <class T>
ISTHMUS_INLINE void store(ISTHMUS_GLOBAL char* address, T value) {
  *(ISTHMUS_GLOBAL Word<sizeof(T)>*)address = bit_cast<Word<sizeof(T)>>(value);
}

// For a Word that the cache may then drop first.
template <class T>
ISTHMUS_INLINE T load_last(ISTHMUS_GLOBAL const char* address) {
#ifdef ISTHMUS_STREAMS
  if constexpr (kSame<T, Word16> || kSame<T, Word8>) return __ldcs((const T*)address);
#endif
  return load<T>(address);
}

template <class T>
ISTHMUS_INLINE void store_last(ISTHMUS_GLOBAL char* address, T word) {
#ifdef ISTHMUS_STREAMS
  if constexpr (kSame<T, Word16> || kSame<T, Word8>) return __stcs((T*)address, word);
#endif
  store<T>(address, word);
}

template <class T>
ISTHMUS_INLINE T load_local(ISTHMUS_LOCAL const char* address) {
  const Word<sizeof(T)> word = *(ISTHMUS_LOCAL const Word<sizeof(T)>*)address;
  return bit_cast<T>(word);
}

// Relaxed atomics: on a UInt32 in local memory, and on a UInt32 or a UInt64 in global memory.
#ifndef ISTHMUS_OWN_ATOMICS
// Returns the old value.
template <class T>
ISTHMUS_INLINE UInt32 add_local(ISTHMUS_LOCAL T* address, UInt32 value) {
  return __atomic_fetch_add(address, value, __ATOMIC_RELAXED);
}
template <class T>
ISTHMUS_INLINE void max_local(ISTHMUS_LOCAL T* address, UInt32 value) {
  __atomic_fetch_max(address, value, __ATOMIC_RELAXED);
}
template <class T>
ISTHMUS_INLINE void add_global(ISTHMUS_GLOBAL T* address, UInt64 value) {
  __atomic_fetch_add(address, T(value), __ATOMIC_RELAXED);
}
template <class T>
ISTHMUS_INLINE void max_global(ISTHMUS_GLOBAL T* address, UInt64 value) {
  __atomic_fetch_max(address, T(value), __ATOMIC_RELAXED);
}
#endif

template <class Index>
struct alignas(2 * sizeof(Index)) Offsets {
  Index to, from;
};

// The high half of the unsigned product.
ISTHMUS_INLINE Int32 high_product(Int32 a, Int32 b) { return multiply_high(UInt32(a), UInt32(b)); }
ISTHMUS_INLINE Int64 high_product(Int64 a, Int64 b) { return multiply_high(UInt64(a), UInt64(b)); }
ISTHMUS_INLINE UInt32 as_unsigned(Int32 x) { return x; }
ISTHMUS_INLINE UInt64 as_unsigned(Int64 x) { return x; }

// index / count, given the multiplier and shift from ArgumentWriter::write_count.
template <class Index>
ISTHMUS_INLINE Index quotient(Index index, Index multiplier, Index shift) {
  return (as_unsigned(high_product(index, multiplier)) + as_unsigned(index)) >> shift;
}

// The offsets of several points of a list of axes, given their flat indices.
template <int kPoints, class Args, class Index>
ISTHMUS_INLINE void locate(const Args& arguments, AxisList list,
                           typename Args::Index (&indices)[kPoints],
                           Offsets<Index> (&offsets)[kPoints]) {
#pragma unroll
  for (int point = 0; point < kPoints; ++point) offsets[point] = {0, 0};
#pragma unroll 1
  for (int i = list.first; i < list.end; ++i) {
    const Axis<Index> axis = arguments.axes[i];
#pragma unroll
    for (int point = 0; point < kPoints; ++point) {
      const Index index = indices[point];
      indices[point] = quotient<Index>(index, axis.multiplier, axis.shift);
      const Index wanted = (index - indices[point] * axis.count) * axis.step;
      const Index position = wanted < axis.last ? wanted : axis.last;
      offsets[point].to += position * axis.to_stride;
      offsets[point].from += position * axis.from_stride;
    }
  }
}

template <class Args, class Index = typename Args::Index>
ISTHMUS_INLINE Offsets<Index> locate(const Args& arguments, AxisList list,
                                     typename Args::Index index) {
  Index indices[1] = {index};
  Offsets<Index> offsets[1];
  locate(arguments, list, indices, offsets);
  return offsets[0];
}

// The first of this thread's kItemsPerThread items, which lie kGroupSize apart.
template <class Index>
ISTHMUS_INLINE Index first_item() {
  return Index(group_index()) * (kGroupSize * kItemsPerThread) + Index(thread_index());
}

// `cast`, bit for bit, through the device's own instructions for small floats where it has them.
template <class To, class From>
ISTHMUS_INLINE To convert(From x) {
  [[maybe_unused]] constexpr bool kRoundsTwice = kSame<From, double> || kSame<From, Complex128>;
#ifdef ISTHMUS_NATIVE_FLOAT8
  if constexpr ((kSame<To, Float8E4M3> || kSame<To, Float8E5M2>) && !kSame<To, From>) {
    const float wide = convert<float, From>(x);
    const auto bits = bit_cast<UInt32>(wide);
    UInt32 magnitude = native_saturate_to_float8<To>(wide);
    if constexpr (kSame<To, Float8E5M2>) {
      constexpr UInt32 kRoundsToInfinity = 0x47700000;
      if ((bits & 0x7fffffff) >= kRoundsToInfinity)
        magnitude = wide == wide ? 0x7c : 0x7e | bits >> 21;
    }
    return {UInt8((magnitude & 0x7f) | (bits >> 24 & 0x80))};
  } else
#endif
#ifdef ISTHMUS_NATIVE_FLOAT16
      if constexpr (kSame<From, Float16> && !kSame<To, Float16>) {
    const float wide = native_widen(x);
    const UInt32 nan = (UInt32(x.bits & 0x8000) << 16) | 0x7fc00000U | (UInt32(x.bits) << 13);
    return cast<To>(wide == wide ? wide : bit_cast<float>(nan));
  } else if constexpr (kSame<To, Float16> && !kSame<From, Float16> && !kRoundsTwice) {
    const float wide = cast<float>(x);
    const auto bits = bit_cast<UInt32>(wide);
    const auto nan = UInt16(((bits >> 16) & 0x8000) | 0x7e00 | ((bits >> 13) & 0x3ff));
    return {wide == wide ? native_narrow(wide).bits : nan};
  } else
#endif
    return cast<To>(x);
}

}  // namespace isthmus::kernels
