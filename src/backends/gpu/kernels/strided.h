// Copies straight from global to global memory, in the destination's order. With kVector above 1
// the innermost axis is contiguous on both sides, and every row is aligned to the vectors.
#pragma once

#include "backends/gpu/kernels/common.h"

namespace isthmus::kernels {

template <class To, class From, int kVector, class Args>
ISTHMUS_INLINE void copy_strided(ISTHMUS_GLOBAL char* dst, ISTHMUS_GLOBAL const char* src,
                                 const Args& arguments, ISTHMUS_LOCAL char*) {
  using Index = typename Args::Index;
  const StridedHeader header = arguments.header;
  const auto count = Index(header.items.count);
  const auto first = first_item<Index>();

  Index items[kItemsPerThread];
  Offsets<Index> offsets[kItemsPerThread];
#pragma unroll
  for (int i = 0; i < kItemsPerThread; ++i)
    items[i] = first + i * kGroupSize < count ? first + i * kGroupSize : count - 1;
  locate(arguments, header.items, items, offsets);

  // Words stay unopened until all loads are under way, because opening one waits for it.
  Word<sizeof(From) * kVector> words[kItemsPerThread];
#pragma unroll
  for (int i = 0; i < kItemsPerThread; ++i)
    words[i] = load<Word<sizeof(From) * kVector>>(src + offsets[i].from);
#pragma unroll
  for (int i = 0; i < kItemsPerThread; ++i) {
    const auto values = bit_cast<Pack<From, kVector>, Word<sizeof(From) * kVector>>(words[i]);
    Pack<To, kVector> results;
#pragma unroll
    for (int j = 0; j < kVector; ++j) results.at[j] = convert<To, From>(values.at[j]);
    if (first + i * kGroupSize < count) store(dst + offsets[i].to, results);
  }

  if (kVector > 1 && first < header.tail) {
    const Index element = count * kVector + first;
    store(dst + element * sizeof(To), convert<To, From>(load<From>(src + element * sizeof(From))));
  }
}

}  // namespace isthmus::kernels
