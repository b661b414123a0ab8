#include "backends/host/rearrangement.h"

#include <bit>
#include <cstdlib>
#include <cstring>

#include "backends/host/footprint.h"

namespace isthmus::host {
namespace {

// Takes the last axis off if it is contiguous on both sides. Returns the bytes that move as one.
int64_t take_shared_run(Axes& axes, int64_t size) {
  const bool shared = !axes.empty() && axes.back().dst == size && axes.back().src == size;
  return shared ? size * axes.pop_back().length : size;
}

// The axis for the inner loop: the last, which keeps dst in order, unless it is very short.
Axis take_loop_axis(Axes& axes) {
  if (axes.empty()) return {1, 0, 0};
  constexpr int64_t kLongEnough = 16;
  int best = axes.size() - 1;
  for (int i = best - 1; i >= 0 && axes[best].length < kLongEnough; --i)
    if (axes[i].length > axes[best].length) best = i;
  return axes.remove(best);
}

Axes slice(const Axes& axes, int first, int last) {
  Axes part;
  for (int i = first; i < last; ++i) part.push_back(axes[i]);
  return part;
}

bool is_tile_item(int64_t bytes) {
  return bytes <= kWindowBytes && std::has_single_bit(static_cast<uint64_t>(bytes));
}

// How many rows have an item in one window, on average.
double rows_per_window(const Axes& rows, int64_t item) {
  double count = 1;
  int64_t span = item;
  for (const int i : axes_by_stride(rows, &Axis::src)) {
    const int64_t stride = std::abs(rows[i].src);
    if (stride < span || stride >= kWindowBytes || stride % item != 0) break;
    const int64_t fitting = (kWindowBytes - span) / stride + 1;
    if (fitting < rows[i].length)
      return count * static_cast<double>(rows[i].length) /
             static_cast<double>(divide_up(rows[i].length, fitting));
    count *= static_cast<double>(rows[i].length);
    span += (rows[i].length - 1) * stride;
  }
  return count;
}

// One window of dst: the last axes whole, and `repeats` steps along the one before them.
struct Pattern {
  int loop_axis;
  int64_t repeats;
  int window_count = 0;
  int64_t windows[Shuffle::kMaxWindows + 1];
  int64_t element_count = 1;
  int64_t sources[kWindowBytes] = {0};  // of each element

  Pattern(const Axes& axes, int64_t size) : loop_axis(axes.size() - 1) {
    for (;; --loop_axis) {
      const Axis& axis = axes[loop_axis];
      repeats = std::min(axis.length, kWindowBytes / (element_count * size));
      for (int64_t i = element_count; i < element_count * repeats; ++i)
        sources[i] = sources[i - element_count] + axis.src;
      element_count *= repeats;
      if (repeats < axis.length || loop_axis == 0) break;
    }
    int64_t sorted[kWindowBytes];
    std::partial_sort_copy(sources, sources + element_count, sorted, sorted + element_count);
    for (int64_t i = 0; i < element_count && window_count <= Shuffle::kMaxWindows; ++i)
      if (i == 0 || sorted[i] + size > windows[window_count - 1] + kWindowBytes)
        windows[window_count++] = sorted[i];
  }
};

}  // namespace

Axes merged(const Axes& axes) {
  Axes result;
  for (const Axis& axis : axes) {
    if (axis.length == 1) continue;
    if (!result.empty() && result.back().dst == axis.dst * axis.length &&
        result.back().src == axis.src * axis.length)
      result.back() = {result.back().length * axis.length, axis.dst, axis.src};
    else
      result.push_back(axis);
  }
  return result;
}

double cost_of_runs(const Axes& axes, int64_t size) {
  Axes outer = axes;
  const int64_t bytes = take_shared_run(outer, size);
  const int64_t count = take_loop_axis(outer).length;
  const double per_run = (is_tile_item(bytes) ? 1.1 : 2) + static_cast<double>(bytes) / 32;
  return static_cast<double>(element_count(outer)) * (8 + static_cast<double>(count) * per_run);
}

void Rearrangement::plan_runs(const Axes& axes, int64_t size, Offsets origin, bool streaming) {
  Axes outer = merged(axes);
  const int64_t bytes = take_shared_run(outer, size);
  const Axis loop = take_loop_axis(outer);
  origins_.clear();
  append_offsets(outer, origin, origins_);
  loop_ = Runs{{origins_.data(), std::ssize(origins_), loop.length, {loop.dst, loop.src}}, bytes};
  streaming_ = streaming;
}

TranspositionChoice choose_transposition(const Axes& axes, int64_t size) {
  Axes rows = axes;
  const int64_t item = take_shared_run(rows, size);
  TranspositionChoice best;
  if (!is_tile_item(item)) return best;
  const int64_t side = kWindowBytes / item;
  const double per_window = item == 1 ? 1.2 : item == 2 ? 1.0 : 0.8;
  for (int64_t columns = 1; rows.size() > 1 && rows.back().dst == columns * item;) {
    columns *= rows.pop_back().length;
    const auto row_count = static_cast<double>(element_count(rows));
    const double tiles_across = columns < side ? 2 : static_cast<double>(divide_up(columns, side));
    // Narrow matrices use narrow vectors, and long tables fall out of the cache.
    const double cost = row_count / rows_per_window(rows, item) *
                            (static_cast<double>(side) * per_window * (tiles_across + 1) + 2) +
                        static_cast<double>(columns);
    if (cost < best.cost) best = {cost, rows.size()};
  }
  return best;
}

void Rearrangement::plan_transposition(const Axes& axes, int64_t size, int64_t src_origin,
                                       int first_column) {
  Axes items = axes;
  const int64_t item = take_shared_run(items, size);
  const int item_bits = std::countr_zero(static_cast<uint64_t>(item));
  const int64_t side = kWindowBytes / item;

  // The rows as they lie in src, with any broadcast axis outermost.
  const Axes unsorted = slice(items, 0, first_column);
  Axes rows;
  Offsets origin{0, src_origin};
  for (const Axis& axis : unsorted)
    if (axis.src == 0) rows.push_back(axis);
  for (AxisList<int> order = axes_by_stride(unsorted, &Axis::src); !order.empty();) {
    Axis axis = unsorted[order.pop_back()];
    if (axis.src < 0) {
      origin.dst += (axis.length - 1) * axis.dst;
      origin.src += (axis.length - 1) * axis.src;
      axis = {axis.length, -axis.dst, -axis.src};
    }
    rows.push_back(axis);
  }

  origins_.clear();
  append_offsets(slice(items, first_column, items.size()), {}, origins_);
  const int64_t column_count = std::ssize(origins_);
  append_offsets(rows, origin, origins_);
  table_.resize(column_count);
  for (int64_t i = 0; i < column_count; ++i) table_[i] = origins_[i].src;

  int64_t window_count = 0;
  for (auto row = origins_.begin() + column_count; row != origins_.end(); ++window_count) {
    const Offsets first = *row++;
    table_.insert(table_.end(), 1 + side, first.dst);
    int64_t* window = &table_.back() - side;
    window[0] = first.src;
    for (; row != origins_.end() && row->src > row[-1].src; ++row) {
      const int64_t within = row->src - first.src;
      if (within >= kWindowBytes || (within & (item - 1)) != 0) break;
      window[1 + (within >> item_bits)] = row->dst;
    }
  }
  loop_ =
      Transposition{item, table_.data(), column_count, table_.data() + column_count, window_count};
}

double cost_of_shuffle(const Axes& axes, int64_t size) {
  if (axes.empty()) return kImpossible;
  const Pattern pattern(axes, size);
  if (pattern.window_count > Shuffle::kMaxWindows) return kImpossible;
  const int64_t steps = divide_up(axes[pattern.loop_axis].length, pattern.repeats);
  return static_cast<double>(element_count(slice(axes, 0, pattern.loop_axis))) *
         (6 + static_cast<double>(steps) * (0.6 + 0.55 * pattern.window_count));
}

void Rearrangement::plan_shuffle(const Axes& axes, int64_t size, int64_t src_origin) {
  const Pattern pattern(axes, size);
  const Axis& loop = axes[pattern.loop_axis];
  origins_.clear();
  append_offsets(slice(axes, 0, pattern.loop_axis), {0, src_origin}, origins_);

  auto& shuffle = loop_.emplace<Shuffle>();
  const int64_t last = loop.length - pattern.repeats;
  shuffle.sweep = {origins_.data(),
                   std::ssize(origins_),
                   divide_up(last, pattern.repeats),
                   {pattern.repeats * loop.dst, pattern.repeats * loop.src}};
  shuffle.last = {last * loop.dst, last * loop.src};
  shuffle.window_count = pattern.window_count;
  std::copy_n(pattern.windows, pattern.window_count, shuffle.windows);
  std::memset(shuffle.picks, Shuffle::kUnused, sizeof shuffle.picks);
  for (int64_t i = 0; i < pattern.element_count; ++i) {
    int window = pattern.window_count - 1;
    while (pattern.windows[window] > pattern.sources[i]) --window;
    for (int64_t byte = 0; byte < size; ++byte)
      shuffle.picks[window][i * size + byte] = pattern.sources[i] - pattern.windows[window] + byte;
  }
}

void Rearrangement::run(const LoopTable& loops, std::byte* dst, const std::byte* src,
                        Lookahead& lookahead) const {
  if (const auto* runs = std::get_if<Runs>(&loop_))
    (streaming_ ? loops.stream : loops.move)(dst, src, *runs, lookahead);
  else if (const auto* matrix = std::get_if<Transposition>(&loop_))
    loops.transpose(dst, src, *matrix, lookahead);
  else
    loops.shuffle(dst, src, *std::get_if<Shuffle>(&loop_), lookahead);
}

}  // namespace isthmus::host
