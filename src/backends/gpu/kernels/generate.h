// Kernels that read nothing.
#pragma once

#include "backends/gpu/kernels/common.h"

namespace isthmus::kernels {

// Each item is an aligned vector of kVector elements, which may stick out of its row at either end.
template <class Item, int kVector, class Args>
ISTHMUS_INLINE void fill(ISTHMUS_GLOBAL char* dst, const Args& arguments, ISTHMUS_LOCAL char*) {
  using Index = typename Args::Index;
  constexpr int kBytes = sizeof(Item) * kVector;
  const FillHeader header = arguments.header;
  const Pack<UInt32, 4> pattern{
      {header.pattern[0], header.pattern[1], header.pattern[2], header.pattern[3]}};
  const auto row_bytes = Index(header.row_bytes);
#pragma unroll 1
  for (int i = 0; i < kItemsPerThread; ++i) {
    const Index item = first_item<Index>() + i * kGroupSize;
    if (item >= Index(header.items.count)) return;
    const Offsets<Index> offsets = locate(arguments, header.items, item);
    ISTHMUS_GLOBAL char* row = dst + offsets.to;
    const Index start = offsets.from - Index(UInt64(row) % kBytes);
    if (start >= 0 && start + kBytes <= row_bytes) {
      store(row + start, bit_cast<Word<kBytes>>(pattern));
      continue;
    }
    for (Index at = start < 0 ? 0 : start; at < start + kBytes && at < row_bytes;
         at += sizeof(Item))
      store(row + at, bit_cast<Item>(pattern));
  }
}

// Number is Int64 or Float64.
template <class To, class Number, class Args>
ISTHMUS_INLINE void ramp(ISTHMUS_GLOBAL char* dst, const Args& arguments, ISTHMUS_LOCAL char*) {
  const RampHeader header = arguments.header;
#pragma unroll
  for (int i = 0; i < kItemsPerThread; ++i) {
    const Int64 item = first_item<Int64>() + i * kGroupSize;
    if (item >= header.size) return;
    Number value;
    if constexpr (kSame<Number, Int64>)
      value = Int64(header.start + UInt64(item) * header.step);
    else
      value = bit_cast<Number, UInt64>(header.start) +
              Number(item) * bit_cast<Number, UInt64>(header.step);
    store(dst + item * sizeof(To), convert<To, Number>(value));
  }
}

}  // namespace isthmus::kernels
