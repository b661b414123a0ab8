// A Rearrangement moves a block's elements from one layout to another, unchanged. It is planned
// once, as tables for one of the inner loops, and run for every block of that shape.
#pragma once

#include <variant>
#include <vector>

#include "backends/host/axes.h"

namespace isthmus::host {

// Planning again reuses the tables' memory. In each plan, `size` is an element's.
class Rearrangement {
 public:
  // Runs of whatever is contiguous on both sides. It serves any layout, and touches nothing else.
  void plan_runs(const Axes& axes, int64_t size, Offsets origin = {}, bool streaming = false);

  // These two read up to a window past any element of src.
  // The axes from `first_column` on must be contiguous in dst.
  void plan_transposition(const Axes& axes, int64_t size, int64_t src_origin, int first_column);
  // All of dst must be contiguous, and it is written up to a window past its end.
  void plan_shuffle(const Axes& axes, int64_t size, int64_t src_origin);

  void run(const LoopTable& loops, std::byte* dst, const std::byte* src,
           Lookahead& lookahead) const;

 private:
  std::variant<Runs, Transposition, Shuffle> loop_;
  bool streaming_ = false;
  std::vector<Offsets> origins_;
  std::vector<int64_t> table_;
};

// Drops axes of length 1, and merges neighbours that both sides walk as one.
Axes merged(const Axes& axes);

// Rough cycles for each way, from merged axes. They only have to rank the ways.
inline constexpr double kImpossible = 1e30;
double cost_of_runs(const Axes& axes, int64_t size);
double cost_of_shuffle(const Axes& axes, int64_t size);
struct TranspositionChoice {
  double cost = kImpossible;
  int first_column = 0;
};
TranspositionChoice choose_transposition(const Axes& axes, int64_t size);

}  // namespace isthmus::host
