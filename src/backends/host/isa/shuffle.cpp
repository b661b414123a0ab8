// Byte shuffles chosen at run time. One loop serves reversed and stepped rows, byte swaps, and the
// interleaving, de-interleaving and reordering of small axes such as RGB.
#include <algorithm>
#include <array>
#include <utility>

#include "backends/host/isa/loops.h"
#include "backends/host/isa/vector.h"

#if defined(ISTHMUS_HAS_BYTE_SHUFFLE)

namespace isthmus::host::isa {
namespace {

// Shuffle::kUnused picks a zero.
ISTHMUS_LOOP_INLINE Window pick(Window bytes, Window picks) {
#if defined(__x86_64__)
  return reinterpret_cast<Window>(
      _mm_shuffle_epi8(reinterpret_cast<__m128i>(bytes), reinterpret_cast<__m128i>(picks)));
#else
  return vqtbl1q_u8(bytes, picks);
#endif
}

template <int Windows>
void shuffle_windows(std::byte* dst, const std::byte* src, const Shuffle& pattern,
                     Lookahead& lookahead) {
  constexpr int64_t kBatch = 32;
  const Sweep sweep = pattern.sweep;
  const Offsets last = pattern.last;
  int64_t windows[Windows];
  Window picks[Windows];
#pragma GCC unroll 8
  for (int i = 0; i < Windows; ++i) {
    windows[i] = pattern.windows[i];
    picks[i] = load<Window>(reinterpret_cast<const std::byte*>(pattern.picks[i]));
  }
  const auto assemble = [&](std::byte* to, const std::byte* from) {
    Window result{};
#pragma GCC unroll 8
    for (int i = 0; i < Windows; ++i) result |= pick(load<Window>(from + windows[i]), picks[i]);
    store(to, result);
  };

  int64_t undeclared = 0;  // windows since the last look ahead
  for (int64_t i = 0; i < sweep.origin_count; ++i) {
    const Offsets origin = sweep.origins[i];
    std::byte* to = dst + origin.dst;
    const std::byte* from = src + origin.src;
    for (int64_t left = sweep.count; left > 0; left -= kBatch) {
      const int64_t count = std::min(left, kBatch);
#pragma GCC unroll 2
      for (int64_t j = 0; j < count; ++j, to += sweep.step.dst, from += sweep.step.src)
        assemble(to, from);
      undeclared += count;
      if (undeclared >= kBatch) lookahead.advance(std::exchange(undeclared, 0) * sweep.step.dst);
    }
    assemble(dst + origin.dst + last.dst, src + origin.src + last.src);
    if (++undeclared > kBatch) lookahead.advance(std::exchange(undeclared, 0) * sweep.step.dst);
  }
}

constexpr auto kLoops = []<int... I>(std::integer_sequence<int, I...>) {
  return std::array{&shuffle_windows<I + 1>...};
}(std::make_integer_sequence<int, Shuffle::kMaxWindows>());

}  // namespace

void shuffle(std::byte* dst, const std::byte* src, const Shuffle& pattern, Lookahead& lookahead) {
  kLoops[pattern.window_count - 1](dst, src, pattern, lookahead);
}

}  // namespace isthmus::host::isa

#endif
