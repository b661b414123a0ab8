// Cutting one axis into pieces for the threads.
#pragma once

#include "backends/host/block_grid.h"

namespace isthmus::host {

// Few enough that a result for each fits on the stack.
inline constexpr int kMaxPieces = 256;

template <class T>
using PerPiece = std::array<T, kMaxPieces>;

// Consecutive stretches of [0, length), none of them empty, whose sizes differ by at most one.
class Pieces {
 public:
  // With several pieces for each thread, a late thread delays nobody for long.
  Pieces(int64_t length, int threads, int per_thread = 8)
      : length_(length),
        threads_(threads),
        count_(threads == 1 ? 1 : std::min<int64_t>({length, threads * per_thread, kMaxPieces})) {}

  int64_t count() const { return count_; }
  int64_t start(int64_t piece) const {
    return piece * (length_ / count_) + std::min(piece, length_ % count_);
  }

  // Calls body(piece, first, size) for each. It must not throw.
  template <class Body>
  void for_each(const Body& body) const {
    if (count_ == 1) return body(int64_t{0}, int64_t{0}, length_);
    parallel_for(count_, threads_, [&](int64_t piece) {
      body(piece, start(piece), start(piece + 1) - start(piece));
    });
  }

 private:
  int64_t length_;
  int threads_;
  int64_t count_;
};

}  // namespace isthmus::host
