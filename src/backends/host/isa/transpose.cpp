// Transposition in registers.
//
// A square of one window a side takes log2(side) rounds of interleaving. Wider vectors hold one
// such square in each lane, from neighbouring columns, so no shuffle ever crosses a lane.
#include <tuple>
#include <utility>

#include "backends/host/isa/loops.h"
#include "backends/host/isa/vector.h"

namespace isthmus::host::isa {
namespace {

template <int Item>
using Word = std::tuple_element_t<(Item > 1) + (Item > 2) + (Item > 4),
                                  std::tuple<uint8_t, uint16_t, uint32_t, uint64_t>>;

// In each lane, items of `a` and `b` by turns, from the lower or the upper half.
template <int Side, int Upper, class V, size_t... I>
ISTHMUS_LOOP_INLINE V interleave(V a, V b, std::index_sequence<I...>) {
  return __builtin_shufflevector(
      a, b, (I / Side * Side + Upper * Side / 2 + I % Side / 2 + I % 2 * sizeof...(I))...);
}

// One window into each lane, from every `Side`th column.
template <class V, int Side>
ISTHMUS_LOOP_INLINE V load_lanes(const std::byte* src, const int64_t* columns) {
#if defined(__AVX2__)
  const auto lane = [&](int i) { return load<__m128i>(src + columns[i * Side]); };
  if constexpr (sizeof(V) == 32) return reinterpret_cast<V>(_mm256_set_m128i(lane(1), lane(0)));
#endif
#if defined(__AVX512BW__)
  if constexpr (sizeof(V) == 64) {
    __m512i lanes = _mm512_castsi256_si512(_mm256_set_m128i(lane(1), lane(0)));
    lanes = _mm512_inserti32x4(lanes, lane(2), 2);
    return reinterpret_cast<V>(_mm512_inserti32x4(lanes, lane(3), 3));
  }
#endif
  if constexpr (sizeof(V) == kWindowBytes) return load<V>(src + columns[0]);
}

// One window of `Width / Item` columns. Calls store_row(row, vector), for the first row last.
template <int Item, int64_t Width, class StoreRow>
ISTHMUS_LOOP_INLINE void transpose_tile(const std::byte* src, const int64_t* columns,
                                        StoreRow store_row) {
  constexpr int kSide = kWindowBytes / Item;
  using V = Vector<Word<Item>, Width>;
  V rows[kSide];
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) rows[i] = load_lanes<V, kSide>(src, columns + i);
  if constexpr (kSide > 1) {
    constexpr auto kItems = std::make_index_sequence<Width / Item>();
#pragma GCC unroll 4
    for (int round = 0; round < __builtin_ctz(kSide); ++round) {
      V mixed[kSide];
#pragma GCC unroll 8
      for (int i = 0; i < kSide / 2; ++i) {
        mixed[2 * i] = interleave<kSide, 0>(rows[i], rows[i + kSide / 2], kItems);
        mixed[2 * i + 1] = interleave<kSide, 1>(rows[i], rows[i + kSide / 2], kItems);
      }
#pragma GCC unroll 16
      for (int i = 0; i < kSide; ++i) rows[i] = mixed[i];
    }
  }
#pragma GCC unroll 16
  for (int i = kSide - 1; i >= 0; --i) store_row(i, rows[i]);
}

// `Bytes` of every row, from column `first` on.
template <int Item, int64_t Bytes>
[[gnu::noinline]] void transpose_strip(std::byte* dst, const std::byte* src,
                                       const Transposition& matrix, int64_t first,
                                       Lookahead& shared) {
  constexpr int kSide = kWindowBytes / Item;
  constexpr int64_t kWidth = Bytes < kVectorBytes ? Bytes : kVectorBytes;
  Lookahead lookahead = shared;
  const int64_t* columns = matrix.columns + first;
  const int64_t* window = matrix.windows;
  dst += first * Item;
  for (int64_t left = matrix.window_count; left > 0; --left, window += 1 + kSide) {
    lookahead.advance(kSide * Bytes);
#pragma GCC unroll 1
    for (int64_t at = 0; at < Bytes; at += kWidth)
      transpose_tile<Item, kWidth>(src + window[0], columns + at / Item,
                                   [&](int i, auto row) { store(dst + at + window[1 + i], row); });
  }
  shared = lookahead;
}

// Rows shorter than a window.
template <int Item>
void transpose_narrow(std::byte* dst, const std::byte* src, const Transposition& matrix,
                      Lookahead& lookahead) {
  constexpr int kSide = kWindowBytes / Item;
  const int64_t bytes = matrix.column_count * Item;
  int64_t columns[kSide];
  for (int i = 0; i < kSide; ++i) columns[i] = matrix.columns[i < matrix.column_count ? i : 0];
  const int64_t* window = matrix.windows;
  for (int64_t left = matrix.window_count; left > 0; --left, window += 1 + kSide) {
    lookahead.advance(kSide * bytes);
#if defined(__AVX512BW__)
    transpose_tile<Item, kWindowBytes>(src + window[0], columns, [&](int i, auto row) {
      _mm_mask_storeu_epi8(dst + window[1 + i], (1U << bytes) - 1, reinterpret_cast<__m128i>(row));
    });
#else
    std::byte rows[kSide][kWindowBytes];
    transpose_tile<Item, kWindowBytes>(src + window[0], columns,
                                       [&](int i, auto row) { store(rows[i], row); });
    for (int i = kSide - 1; i >= 0; --i)
      move_few<kWindowBytes / 2>(dst + window[1 + i], rows[i], bytes);
#endif
  }
}

// Strips are a line wide while that fits. The last one steps back over columns already done.
template <int Item>
void transpose_items(std::byte* dst, const std::byte* src, const Transposition& matrix,
                     Lookahead& lookahead) {
  const int64_t bytes = matrix.column_count * Item;
  if constexpr (Item < kWindowBytes)
    if (bytes < kWindowBytes) return transpose_narrow<Item>(dst, src, matrix, lookahead);
  for (int64_t at = 0; at < bytes;) {
    const auto strip = [&]<int64_t Bytes>() {
      at = at + Bytes < bytes ? at + Bytes : bytes;
      transpose_strip<Item, Bytes>(dst, src, matrix, (at - Bytes) / Item, lookahead);
    };
    if (bytes - at > 48 && bytes >= 64)
      strip.template operator()<64>();
    else if (bytes - at > 16 && bytes >= 32)
      strip.template operator()<32>();
    else
      strip.template operator()<16>();
  }
}

}  // namespace

void transpose(std::byte* dst, const std::byte* src, const Transposition& matrix,
               Lookahead& lookahead) {
  switch (matrix.item_bytes) {
    case 1: return transpose_items<1>(dst, src, matrix, lookahead);
    case 2: return transpose_items<2>(dst, src, matrix, lookahead);
    case 4: return transpose_items<4>(dst, src, matrix, lookahead);
    case 8: return transpose_items<8>(dst, src, matrix, lookahead);
    default: return transpose_items<16>(dst, src, matrix, lookahead);
  }
}

}  // namespace isthmus::host::isa
