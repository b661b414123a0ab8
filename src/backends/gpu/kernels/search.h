// Binary search. Every search takes the same number of steps, so a thread makes several at once.
#pragma once

#include "backends/gpu/kernels/common.h"
#include "backends/gpu/kernels/selection_arguments.h"
#include "kernels/sort_key.h"

namespace isthmus::kernels {

template <class T>
ISTHMUS_INLINE void search(ISTHMUS_GLOBAL char* dst, ISTHMUS_GLOBAL const char* sorted,
                           ISTHMUS_GLOBAL const char* values, const SearchArguments& arguments,
                           ISTHMUS_LOCAL char*) {
  using Key = SortKey<T>;
  const Int64 size = arguments.size;
  const Int64 first = first_item<Int64>();
  if (first >= size) return;

  Key keys[kItemsPerThread];
  Int64 passed[kItemsPerThread];
#pragma unroll
  for (int i = 0; i < kItemsPerThread; ++i) {
    const Int64 item = first + i * kGroupSize < size ? first + i * kGroupSize : first;
    keys[i] = sort_key<T>(load<T>(values + item * sizeof(T)));
    passed[i] = 0;
  }

  const bool right = arguments.right;
  // There are this many possible answers, from `passed` on.
#pragma unroll 1
  for (Int64 answers = arguments.length + 1; answers > 1; answers -= answers >> 1) {
    const Int64 step = answers >> 1;
    Key probes[kItemsPerThread];
#pragma unroll
    for (int i = 0; i < kItemsPerThread; ++i)
      probes[i] = ((ISTHMUS_GLOBAL const Key*)sorted)[passed[i] + step - 1];
#pragma unroll
    for (int i = 0; i < kItemsPerThread; ++i) {
      const Key probe = sort_key<T>(bit_cast<T, Key>(probes[i]));
      passed[i] += (probe < keys[i]) | (right & (probe == keys[i])) ? step : 0;
    }
  }

#pragma unroll
  for (int i = 0; i < kItemsPerThread; ++i)
    if (first + i * kGroupSize < size)
      ((ISTHMUS_GLOBAL Int64*)dst)[first + i * kGroupSize] = passed[i];
}

}  // namespace isthmus::kernels
