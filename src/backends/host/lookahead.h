// A Lookahead fetches the next block's cache lines while the loops work on this one.
//
// A core has few misses in flight, and reaches the memory's speed only if they never stop. So the
// lines are asked for at an even pace, through every stage, and never in a burst.
#pragma once

#include <cstddef>
#include <cstdint>

namespace isthmus::host {

class Lookahead {
 public:
  enum Side { kSrc, kDst };
  static constexpr int64_t line(Side side, int64_t offset) { return 2 * offset + side; }

  // Fetches nothing.
  Lookahead() = default;
  // Spreads `count` lines over `work` bytes of calls to `advance`.
  Lookahead(const std::byte* src, const std::byte* dst, const int64_t* lines, int64_t count,
            int64_t work)
      : src_(src), dst_(dst), next_(lines), end_(lines + count), price_(work / (count + 1)) {}

  // Loops call this every few lines, on a local copy that can live in registers.
  [[gnu::always_inline]] void advance(int64_t work) {
    for (credit_ += work; credit_ > 0 && next_ != end_; credit_ -= price_) {
      const int64_t entry = *next_++;
      __builtin_prefetch((entry & kDst ? dst_ : src_) + (entry >> 1), 0, kSecondLevel);
    }
  }

 private:
  static constexpr int kSecondLevel = 2;

  const std::byte* src_ = nullptr;
  const std::byte* dst_ = nullptr;
  const int64_t* next_ = nullptr;
  const int64_t* end_ = nullptr;
  int64_t price_ = 0;
  int64_t credit_ = 0;
};

}  // namespace isthmus::host
