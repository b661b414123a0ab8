// The SYCL driver's dialect: see backends/gpu/kernels/common.h. It is compiled either as C++ for
// OpenCL or, after <sycl/sycl.hpp>, as SYCL.
#pragma once

#include "kernels/types.h"

#ifdef __OPENCL_CPP_VERSION__

#define ISTHMUS_GLOBAL __global
#define ISTHMUS_LOCAL __local
#define ISTHMUS_KERNEL __kernel __attribute__((reqd_work_group_size(kGroupSize, 1, 1))) void
#define ISTHMUS_KERNEL_WITHOUT_LANES __kernel __attribute__((vec_type_hint(uint4))) void
#define ISTHMUS_LAST_PARAMETER(type) const Instantiated<type> arguments, __local uint4 *local_words
#define ISTHMUS_BEGIN_KERNEL __local char* scratch = (__local char*)local_words;
#define ISTHMUS_MATH(name) ::name

namespace isthmus::kernels {

// A type that is deduced from a reference, or named by decltype, carries its address space.
template <class A>
constexpr bool kSame<__private A, A> = true;
template <class A>
constexpr bool kSame<A, __private A> = true;

// A kernel's parameter is refused if its type is a template that nothing has used yet.
template <class T, int = sizeof(T)>
using Instantiated = T;

using Word8 = ulong;
using Word16 = uint4;

ISTHMUS_INLINE UInt32 group_index() { return get_group_id(0); }
ISTHMUS_INLINE UInt32 thread_index() { return get_local_id(0); }
ISTHMUS_INLINE void group_barrier() { barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); }

// OpenCL lets other devices round `half` towards zero, and flush it.
#if defined(ISTHMUS_ON_CPU) && defined(cl_khr_fp16)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define ISTHMUS_NATIVE_FLOAT16
ISTHMUS_INLINE float native_widen(Float16 x) { return as_half(x.bits); }
ISTHMUS_INLINE Float16 native_narrow(float x) { return {as_ushort(half(x))}; }
#endif

}  // namespace isthmus::kernels

#else

#define ISTHMUS_GLOBAL
#define ISTHMUS_LOCAL
#define ISTHMUS_KERNEL                                        \
  extern "C" SYCL_EXTERNAL SYCL_EXT_ONEAPI_FUNCTION_PROPERTY( \
      (sycl::ext::oneapi::experimental::nd_range_kernel<1>)) void
#define ISTHMUS_LAST_PARAMETER(type) \
  const type arguments, sycl::ext::oneapi::experimental::work_group_memory<Word16[]> local_words
#define ISTHMUS_BEGIN_KERNEL char* scratch = (char*)&local_words[0];
#define ISTHMUS_MATH(name) sycl::name

namespace isthmus::kernels {

using Word8 = UInt64;
using Word16 = UInt32 __attribute__((ext_vector_type(4)));

ISTHMUS_INLINE auto this_item() { return sycl::ext::oneapi::this_work_item::get_nd_item<1>(); }
ISTHMUS_INLINE UInt32 group_index() { return this_item().get_group(0); }
ISTHMUS_INLINE UInt32 thread_index() { return this_item().get_local_id(0); }
ISTHMUS_INLINE void group_barrier() { sycl::group_barrier(this_item().get_group()); }

}  // namespace isthmus::kernels

#endif

#define ISTHMUS_AFTER_KERNEL

namespace isthmus::kernels {

ISTHMUS_INLINE UInt32 multiply_high(UInt32 a, UInt32 b) { return UInt64(a) * b >> 32; }
ISTHMUS_INLINE UInt64 multiply_high(UInt64 a, UInt64 b) { return ISTHMUS_MATH(mul_hi)(a, b); }

ISTHMUS_INLINE UInt32 select_bytes(UInt32 low, UInt32 high, UInt32 selector) {
  UInt32 result = 0;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const UInt32 byte = selector >> 4 * i;
    result |= ((byte & 4 ? high : low) >> 8 * (byte & 3) & 0xff) << 8 * i;
  }
  return result;
}

template <class Granule>
ISTHMUS_INLINE void start_copy(ISTHMUS_LOCAL Granule* to, ISTHMUS_GLOBAL const Granule* from) {
  *to = *from;
}
ISTHMUS_INLINE void finish_copies() {}

}  // namespace isthmus::kernels
