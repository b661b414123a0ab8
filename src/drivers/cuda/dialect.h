// The CUDA dialect: see backends/gpu/kernels/common.h. Only NVRTC compiles it.
#pragma once

#include "kernels/types.h"

#define ISTHMUS_GLOBAL
#define ISTHMUS_LOCAL
#define ISTHMUS_KERNEL extern "C" __global__ __launch_bounds__(kGroupSize) void
#if __CUDA_ARCH__ >= 700
#define ISTHMUS_LAST_PARAMETER(type) const __grid_constant__ type arguments
#else
#define ISTHMUS_LAST_PARAMETER(type) const type arguments
#endif
#define ISTHMUS_BEGIN_KERNEL                      \
  extern __shared__ __align__(16) char scratch[]; \
  follow_earlier_work();
#define ISTHMUS_AFTER_KERNEL
#define ISTHMUS_MATH(name) ::name
#define ISTHMUS_NATIVE_FLOAT16
#define ISTHMUS_CONVERTS_WORDS
#define ISTHMUS_SUB_GROUP_SIZE 32
#define ISTHMUS_MATCHES_LANES
#define ISTHMUS_OWN_ATOMICS
#define ISTHMUS_STREAMS

namespace isthmus::kernels {

using Word8 = uint2;
using Word16 = uint4;

// From compute capability 9.0 a kernel is launched while the one before it is still ending, which
// hides some of the latency. It must then wait here, before it touches memory.
ISTHMUS_INLINE void follow_earlier_work() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

ISTHMUS_INLINE UInt32 group_index() { return blockIdx.x; }
ISTHMUS_INLINE UInt32 thread_index() { return threadIdx.x; }
ISTHMUS_INLINE void group_barrier() { __syncthreads(); }
ISTHMUS_INLINE UInt32 shuffle_word(UInt32 word, Int32 thread) {
  return __shfl_sync(~0U, word, thread);
}
ISTHMUS_INLINE void sub_group_barrier() { __syncwarp(); }
ISTHMUS_INLINE UInt32 count_bits(UInt32 word) { return __popc(word); }

ISTHMUS_INLINE UInt32 add_local(UInt32* address, UInt32 value) { return atomicAdd(address, value); }
ISTHMUS_INLINE void max_local(UInt32* address, UInt32 value) { atomicMax(address, value); }
ISTHMUS_INLINE void add_global(UInt32* address, UInt32 value) { atomicAdd(address, value); }
ISTHMUS_INLINE void max_global(UInt32* address, UInt32 value) { atomicMax(address, value); }
ISTHMUS_INLINE void add_global(UInt64* address, UInt64 value) {
  atomicAdd((unsigned long long*)address, (unsigned long long)value);
}
ISTHMUS_INLINE void max_global(UInt64* address, UInt64 value) {
  atomicMax((unsigned long long*)address, (unsigned long long)value);
}

// The threads whose word has the same value of `bit`.
ISTHMUS_INLINE UInt32 agreeing_lanes(UInt32 word, int bit) {
  UInt32 lanes;
  asm volatile(
      "{ .reg .pred p; and.b32 %0, %1, %2; setp.ne.u32 p, %0, 0;"
      "  vote.sync.ballot.b32 %0, p, -1; @!p not.b32 %0, %0; }"
      : "=r"(lanes)
      : "r"(word), "r"(1 << bit));
  return lanes;
}

// The threads that pass the same byte. It votes on each bit, since the match instruction takes a
// turn for each distinct value.
ISTHMUS_INLINE UInt32 matching_lanes(UInt32 byte) {
  UInt32 lanes = ~0U;
#pragma unroll
  for (int bit = 0; bit < 8; bit += 2)
    asm("lop3.b32 %0, %0, %1, %2, 0x80;"  // the and of all three
        : "+r"(lanes)
        : "r"(agreeing_lanes(byte, bit)), "r"(agreeing_lanes(byte, bit + 1)));
  return lanes;
}

ISTHMUS_INLINE UInt32 multiply_high(UInt32 a, UInt32 b) { return __umulhi(a, b); }
ISTHMUS_INLINE UInt64 multiply_high(UInt64 a, UInt64 b) { return __umul64hi(a, b); }
ISTHMUS_INLINE UInt32 select_bytes(UInt32 low, UInt32 high, UInt32 selector) {
  return __byte_perm(low, high, selector);
}

// The assembly names no memory, so that loads of the next addresses may pass it. Nothing reads the
// destination before finish_copies.
template <class Granule>
ISTHMUS_INLINE void start_copy(Granule* to, const Granule* from) {
#if __CUDA_ARCH__ >= 800
  const auto place = UInt32(__cvta_generic_to_shared(to));
  if constexpr (sizeof(Granule) == 16)
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(place), "l"(from));
  else if constexpr (sizeof(Granule) >= 4)
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(place), "l"(from),
                 "n"(sizeof(Granule)));
  else
#endif
    *to = *from;
}

ISTHMUS_INLINE void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// If it knew that the word is narrow, the compiler would choose a slower, 16-bit conversion.
ISTHMUS_INLINE float word_to_float(Int32 word) {
  asm("" : "+r"(word));
  return float(word);
}

ISTHMUS_INLINE float native_widen(Float16 x) {
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(x.bits));
  return result;
}

ISTHMUS_INLINE Float16 native_narrow(float x) {
  Float16 result;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(x));
  return result;
}

#if __CUDA_ARCH__ >= 800
#define ISTHMUS_NATIVE_BFLOAT16

ISTHMUS_INLINE BFloat16 native_narrow_to_bfloat16(float x) {
  BFloat16 result;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result.bits) : "f"(x));
  return result;
}
#endif

#if __CUDA_ARCH__ >= 890
#define ISTHMUS_NATIVE_FLOAT8

template <class To>
ISTHMUS_INLINE UInt32 native_saturate_to_float8(float x) {
  UInt16 pair;
  if constexpr (kSame<To, Float8E4M3>)
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(x));
  else
    asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(x));
  return pair;
}
#endif

// Naming the rounding keeps a product and a sum from being contracted.
#if __CUDA_ARCH__ >= 530
#define ISTHMUS_FLOAT16_ARITHMETIC

ISTHMUS_INLINE Float16 native_add(Float16 a, Float16 b) {
  asm("add.rn.f16 %0, %0, %1;" : "+h"(a.bits) : "h"(b.bits));
  return a;
}

ISTHMUS_INLINE Float16 native_subtract(Float16 a, Float16 b) {
  asm("sub.rn.f16 %0, %0, %1;" : "+h"(a.bits) : "h"(b.bits));
  return a;
}

ISTHMUS_INLINE Float16 native_multiply(Float16 a, Float16 b) {
  asm("mul.rn.f16 %0, %0, %1;" : "+h"(a.bits) : "h"(b.bits));
  return a;
}
#endif

}  // namespace isthmus::kernels
