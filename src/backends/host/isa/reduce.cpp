// The leaves of reductions, and their merging.
//
// A reducer says what it makes of a `Row`, and of a `Column`: one column of a matrix, or a Line of
// them side by side.
#include "backends/host/isa/reduce.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "backends/host/isa/line.h"
#include "kernels/functors.h"

namespace isthmus::host::isa {
namespace {

using kernels::Bool;
using kernels::Complex;

constexpr auto kPlus = [](auto a, auto b) ISTHMUS_LAMBDA_INLINE { return decltype(a)(a + b); };
constexpr auto kTimes = [](auto a, auto b) ISTHMUS_LAMBDA_INLINE { return a * b; };
constexpr auto kMinus = [](auto a, auto b) ISTHMUS_LAMBDA_INLINE { return a - b; };
constexpr auto kUnchanged = [](auto x) ISTHMUS_LAMBDA_INLINE { return x; };

template <class T, class Group>
struct Column {
  const std::byte* data;
  int64_t length;
  int64_t pitch;
  int64_t ahead;

  ISTHMUS_LOOP_INLINE Group operator[](int64_t i) const {
    return load_group<Group, T>(data + i * pitch, ahead);
  }
  // Combines lift(x) over the elements.
  template <class Operation, class Lift>
  ISTHMUS_LOOP_INLINE Group reduce(Operation operation, Lift lift) const {
    return fold(operation, length,
                [&](int64_t i) ISTHMUS_LAMBDA_INLINE { return lift((*this)[i]); });
  }
};

// At least a Line long.
template <class T>
struct Row {
  static constexpr int64_t kWidth = kLanes<Line<T>>;

  const std::byte* data;
  int64_t length;
  int64_t ahead;

  // Combines lift(x) down to one Line.
  template <class Operation, class Lift>
  ISTHMUS_LOOP_INLINE Line<T> reduce(Operation operation, Lift lift, T identity) const {
    const Line<T> total =
        Column<T, Line<T>>{data, length / kWidth, kLineBytes, ahead}.reduce(operation, lift);
    if (length % kWidth == 0) return total;
    const Line<T> last = lift(load_line<T>(data + length * sizeof(T) - kLineBytes));
    return each(operation, total, keep_last(last, length % kWidth, identity));
  }
};

// Calls visit(i) for at least the first `width` places, in batches that the compiler vectorises.
template <int64_t Batch, class Visit>
ISTHMUS_LOOP_INLINE void for_each_place(int64_t width, Visit visit) {
  static_assert(Batch <= Partials::kSlack);
  for (int64_t first = 0; first < width; first += Batch) {
#if !defined(__clang__)
#pragma GCC ivdep
#pragma GCC unroll 1
#endif
    for (int64_t i = 0; i < Batch; ++i) visit(first + i);
  }
}

template <class T>
ISTHMUS_LOOP_INLINE void divide(std::byte* values, int64_t width, double divisor) {
  if (divisor == 1) return;
  for_each_place<kVectorBytes / sizeof(T)>(width, [=](int64_t i) ISTHMUS_LAMBDA_INLINE {
    store_element(values, i, static_cast<T>(load_element<T>(values, i) / divisor));
  });
}

// The operations whose partial is one value.

template <class T>
struct Adding {
  static constexpr T kIdentity = -T{0};
  static constexpr auto kCombine = kPlus;
};

template <class T>
struct Multiplying {
  static constexpr T kIdentity = 1;
  static constexpr auto kCombine = kTimes;
};

// NOLINTBEGIN(misc-redundant-expression): x != x finds the NaNs of numbers and of vectors
template <class T, bool Largest>
struct Extreme {
  using Limits = std::numeric_limits<T>;
  static constexpr T kIdentity = Limits::has_infinity ? (Largest ? -1 : 1) * Limits::infinity()
                                 : Largest            ? Limits::lowest()
                                                      : Limits::max();
  static constexpr auto kCombine = [](auto a, auto b) ISTHMUS_LAMBDA_INLINE {
    const auto plain = Largest ? (a > b ? a : b) : (a < b ? a : b);
    if constexpr (Limits::has_infinity)
      return a != a ? a : plain;
    else
      return plain;
  };
  // Whether x takes the place of an earlier `best`.
  static constexpr auto kBeats = [](auto x, auto best) ISTHMUS_LAMBDA_INLINE {
    if constexpr (Limits::has_infinity)
      return ((Largest ? x <= best : x >= best) == 0) & (best == best);
    else
      return Largest ? x > best : x < best;
  };
};

// A complex sum is `Parts` real ones, side by side.
template <class T, class Operation, int Parts = 1>
struct Folding {
  using Element = T;
  using Field = T;
  static constexpr int kParts = Parts;
  static constexpr int kPlanes = 1;
  static constexpr bool kVectorises = requires { Operation::kIdentity; };

  template <class Group>
  static ISTHMUS_INLINE void reduce(Partials out, int64_t place, Column<T, Group> column, int64_t) {
    store_group<T>(out.data, place, column.reduce(Operation::kCombine, kUnchanged));
  }
  static ISTHMUS_INLINE void reduce(Partials out, int64_t place, Row<T> row) {
    const auto total = fold_lanes<Parts>(
        Operation::kCombine, row.reduce(Operation::kCombine, kUnchanged, Operation::kIdentity));
    for (int i = 0; i < Parts; ++i) store_element<T>(out.data, place + i, total[i]);
  }
  static void merge(Partials into, Partials from, const Merge& merge) {
    using Group = std::conditional_t<kVectorises, Line<T>, T>;
    const std::byte* other = from.data + merge.first * Parts * sizeof(T);
    for (int64_t i = 0, width = merge.width * Parts; i < width; i += kLanes<Group>)
      store_group<T>(into.data, i,
                     each(Operation::kCombine, load_group<Group, T>(into.data + i * sizeof(T), 0),
                          load_group<Group, T>(other + i * sizeof(T), 0)));
  }
  static const std::byte* finish(Partials partials, int64_t width, double divisor) {
    if constexpr (std::is_floating_point_v<T>) divide<T>(partials.data, width * Parts, divisor);
    return partials.data;
  }
};

template <class Functor>
struct ByFunctor {
  static constexpr auto kCombine = Functor{};
};

template <class T>
struct Length : Folding<T, ByFunctor<kernels::Hypot>> {
  // A lone value has not been through the functor.
  static const std::byte* finish(Partials partials, int64_t width, double) {
    for (int64_t i = 0; i < width; ++i)
      store_element(partials.data, i, kernels::Abs{}(load_element<T>(partials.data, i)));
    return partials.data;
  }
};

constexpr auto kZeroOrOne = [](auto group) ISTHMUS_LAMBDA_INLINE {
  return each([](auto x) ISTHMUS_LAMBDA_INLINE -> decltype(x) { return x > 1 ? 1 : x; }, group);
};

// Leaves count in bytes.
struct Count : Folding<uint64_t, Adding<uint64_t>> {
  using Element = uint8_t;

  template <class Group>
  static ISTHMUS_INLINE void reduce(Partials out, int64_t place, Column<uint8_t, Group> column,
                                    int64_t) {
    store_group<uint64_t>(out.data, place, column.reduce(kPlus, kZeroOrOne));
  }
  static ISTHMUS_INLINE void reduce(Partials out, int64_t place, Row<uint8_t> row) {
    const auto add_pairs = [](auto bytes) ISTHMUS_LAMBDA_INLINE {
      const auto pairs = reinterpret_cast<Vector<uint16_t>>(bytes);
      return (pairs & 0xff) + (pairs >> 8);
    };
    store_element<uint64_t>(
        out.data, place, fold_lanes(kPlus, each(add_pairs, row.reduce(kPlus, kZeroOrOne, 0)))[0]);
  }
};

// The planes hold the extreme, and its place.
template <class T, bool Largest>
struct Position {
  using Order = Extreme<T, Largest>;
  using Element = T;
  using Field = int64_t;
  static constexpr int kParts = 1;
  static constexpr int kPlanes = 2;
  static constexpr bool kVectorises = true;

  template <class Group>
  static ISTHMUS_INLINE void reduce(Partials out, int64_t place, Column<T, Group> column,
                                    int64_t step) {
    Group best = column[0];
    std::conditional_t<kLanes<Group> == 1, int64_t, Line<Flag<T>>> where{}, row{};
    const auto choose = [](auto flag, auto a, auto b)
                            ISTHMUS_LAMBDA_INLINE { return flag ? a : b; };
    for (int64_t i = 1; i < column.length; ++i) {
      const Group x = column[i];
      const auto beats = each(Order::kBeats, x, best);
      row = each([](auto number) ISTHMUS_LAMBDA_INLINE { return number + 1; }, row);
      best = each(choose, beats, x, best);
      where = each(choose, beats, row, where);
    }
    store_group<T>(out.plane(0), place, best);
    store_group<int64_t>(out.plane(1), place, where);
    if (step == 1) return;
    for (int64_t i = place; i < place + kLanes<Group>; ++i)
      store_element(out.plane(1), i, load_element<int64_t>(out.plane(1), i) * step);
  }

  // The row is still in the cache when the extreme is known, so it is searched for.
  static ISTHMUS_INLINE void reduce(Partials out, int64_t place, Row<T> row) {
    const T best =
        fold_lanes(Order::kCombine, row.reduce(Order::kCombine, kUnchanged, Order::kIdentity))[0];
    store_element(out.plane(0), place, best);
    const int64_t last = row.length * sizeof(T) - kLineBytes;
    const auto matches = [&](auto x) ISTHMUS_LAMBDA_INLINE { return (x == best) | (x != x); };
    // The end bounds the search, because another thread may be writing to the array.
    int64_t at = 0;
    uint64_t found = 0;
    while ((found = true_bytes(each(matches, load_line<T>(row.data + at)))) == 0 && at < last)
      at = std::min(at + kLineBytes, last);
    store_element<int64_t>(out.plane(1), place,
                           (at + std::countr_zero(found) % kLineBytes) / sizeof(T));
  }

  static void merge(Partials into, Partials from, const Merge& merge) {
    const std::byte* values = from.plane(0) + merge.first * sizeof(T);
    const std::byte* places = from.plane(1) + merge.first * sizeof(int64_t);
    const auto merge_one = [=, shift = merge.shift](int64_t i) ISTHMUS_LAMBDA_INLINE {
      const T best = load_element<T>(into.plane(0), i);
      const T x = load_element<T>(values, i);
      const auto old_place = load_element<int64_t>(into.plane(1), i);
      const int64_t new_place = load_element<int64_t>(places, i) + shift;
      const bool wins =
          Order::kBeats(x, best) | (!Order::kBeats(best, x) & (new_place < old_place));
      store_element(into.plane(0), i, wins ? x : best);
      store_element(into.plane(1), i, wins ? new_place : old_place);
    };
    if (merge.width == 1) return merge_one(0);
    for_each_place<kVectorBytes / sizeof(T)>(merge.width, merge_one);
  }
  static const std::byte* finish(Partials partials, int64_t, double) { return partials.plane(1); }
};
// NOLINTEND(misc-redundant-expression)

// The planes hold a pivot, which is one of the values; the mean's distance from it; and the sum of
// squared distances from the mean. So no digits are spent on the distance from zero. A leaf is read
// twice, the second time from the cache.
template <class T, bool Root>
struct Spread {
  using Element = T;
  using Field = T;
  static constexpr int kParts = 1;
  static constexpr int kPlanes = 3;
  static constexpr bool kVectorises = true;

  template <class Group>
  static ISTHMUS_INLINE auto distance_from(Group pivot) {
    return [=](Group x) ISTHMUS_LAMBDA_INLINE { return each(kMinus, x, pivot); };
  }
  template <class Group>
  static ISTHMUS_INLINE auto squared_distance_from(Group pivot, Group mean) {
    return [=](Group x) ISTHMUS_LAMBDA_INLINE {
      const Group distance = each(kMinus, each(kMinus, x, pivot), mean);
      return each(kTimes, distance, distance);
    };
  }

  template <class Group>
  static ISTHMUS_INLINE void reduce(Partials out, int64_t place, Column<T, Group> column, int64_t) {
    const Group pivot = column[0];
    const auto count = static_cast<T>(column.length);
    const Group mean = each([&](auto sum) ISTHMUS_LAMBDA_INLINE { return sum / count; },
                            column.reduce(kPlus, distance_from(pivot)));
    const Group squares = column.reduce(kPlus, squared_distance_from(pivot, mean));
    store_group<T>(out.plane(0), place, pivot);
    store_group<T>(out.plane(1), place, mean);
    store_group<T>(out.plane(2), place, squares);
  }
  static ISTHMUS_INLINE void reduce(Partials out, int64_t place, Row<T> row) {
    const auto sum = [&](auto lift) ISTHMUS_LAMBDA_INLINE {
      return fold_lanes(kPlus, row.reduce(kPlus, lift, 0))[0];
    };
    const T pivot = load_element<T>(row.data, 0);
    const T mean = sum(distance_from(repeated(pivot))) / static_cast<T>(row.length);
    row.ahead *= 2;
    store_element(out.plane(2), place, sum(squared_distance_from(repeated(pivot), repeated(mean))));
    store_element(out.plane(1), place, mean);
    store_element(out.plane(0), place, pivot);
  }

  // As Chan, Golub and LeVeque give it.
  static void merge(Partials into, Partials from, const Merge& merge) {
    const double share =
        static_cast<double>(merge.from_count) / (merge.into_count + merge.from_count);
    const auto pull = static_cast<T>(share);
    const auto weight = static_cast<T>(share * merge.into_count);
    from.data += merge.first * sizeof(T);
    for_each_place<kVectorBytes / sizeof(T)>(merge.width, [=](int64_t i) ISTHMUS_LAMBDA_INLINE {
      const auto ours = [&](int plane) { return load_element<T>(into.plane(plane), i); };
      const auto theirs = [&](int plane) { return load_element<T>(from.plane(plane), i); };
      const T gap = (theirs(0) - ours(0)) + (theirs(1) - ours(1));
      const T squares = ours(2) + theirs(2) + gap * gap * weight;
      store_element(into.plane(1), i, ours(1) + gap * pull);
      store_element(into.plane(2), i, squares);
    });
  }
  static const std::byte* finish(Partials partials, int64_t width, double divisor) {
    std::byte* squares = partials.plane(2);
    divide<T>(squares, width, divisor);
    if constexpr (Root)
      for_each_place<kVectorBytes / sizeof(T)>(width, [=](int64_t i) ISTHMUS_LAMBDA_INLINE {
        store_element(squares, i, kernels::Sqrt{}(load_element<T>(squares, i)));
      });
    return squares;
  }
};

// `count` columns, of any steps, one at a time.
template <class Reducer, class T = Reducer::Element>
[[gnu::noinline]] void reduce_singly(Partials out, Column<T, T> column, int64_t count,
                                     int64_t stride, int64_t step) {
  for (int64_t i = 0; i < count; ++i, column.data += stride)
    for (int part = 0; part < Reducer::kParts; ++part)
      Reducer::reduce(out, i * Reducer::kParts + part,
                      Column<T, T>{column.data + part * sizeof(T), column.length, column.pitch, 0},
                      step);
}

template <class Reducer, class T = Reducer::Element>
void along(Partials out, const Matrix& shared) {
  constexpr int64_t kSize = Reducer::kParts * sizeof(T);
  const Matrix matrix = shared;
  if constexpr (Reducer::kVectorises)
    if (matrix.columns * kSize >= kLineBytes) {
      for (int64_t i = 0; i < matrix.rows; ++i)
        Reducer::reduce(
            out, i * Reducer::kParts,
            Row<T>{matrix.data + i * matrix.pitch, matrix.columns * Reducer::kParts, matrix.ahead});
      return;
    }
  reduce_singly<Reducer>(out, {matrix.data, matrix.columns, kSize}, matrix.rows, matrix.pitch, 1);
}

// The last Line steps back over columns already done.
template <class Reducer, class T = Reducer::Element>
void across(Partials out, const Matrix& shared, int64_t step) {
  constexpr int64_t kSize = Reducer::kParts * sizeof(T);
  const Matrix matrix = shared;
  if constexpr (Reducer::kVectorises)
    if (matrix.columns * kSize >= kLineBytes) {
      const int64_t last = matrix.columns * Reducer::kParts - kLanes<Line<T>>;
      for (int64_t place = 0;; place = std::min(place + kLanes<Line<T>>, last)) {
        const std::byte* top = matrix.data + place * sizeof(T);
        Reducer::reduce(out, place,
                        Column<T, Line<T>>{top, matrix.rows, matrix.pitch, matrix.ahead}, step);
        if (place == last) return;
      }
    }
  reduce_singly<Reducer>(out, {matrix.data, matrix.rows, matrix.pitch}, matrix.columns, kSize,
                         step);
}

// Reducers that differ only in how they finish share their `Leaves`.
template <class Reducer, DType Result, class Leaves = Reducer>
constexpr ReduceKernel kKernel = {&along<Leaves>,
                                  &across<Leaves>,
                                  &Leaves::merge,
                                  &Reducer::finish,
                                  Result,
                                  Reducer::kPlanes,
                                  Reducer::kParts * sizeof(typename Reducer::Field),
                                  Reducer::kVectorises ? Reducer::kPlanes - 1 : 16};

template <class T, DType Type>
constexpr const ReduceKernel* find_for_type(Reduction reduction) {
  using enum Reduction;
  if constexpr (kernels::kIsComplex<T>) {
    using Part = decltype(T::real);
    return reduction == Sum ? &kKernel<Folding<Part, Adding<Part>, 2>, Type>
                            : &kKernel<Folding<T, ByFunctor<kernels::Multiply>>, Type>;
  } else if constexpr (std::is_same_v<T, Bool>) {
    // Among bytes, the extremes are zero or not as those of their truths are.
    if (reduction == Sum) return &kKernel<Count, DType::Int64>;
    return find_for_type<uint8_t, Type>(reduction);
  } else if constexpr (std::is_arithmetic_v<T>) {
    if (reduction == Minimum) return &kKernel<Folding<T, Extreme<T, false>>, Type>;
    if (reduction == Maximum) return &kKernel<Folding<T, Extreme<T, true>>, Type>;
    if (reduction == ArgMinimum) return &kKernel<Position<T, false>, DType::Int64>;
    if (reduction == ArgMaximum) return &kKernel<Position<T, true>, DType::Int64>;
    if constexpr (sizeof(T) >= 4) {
      using Wrapping = std::conditional_t<std::is_integral_v<T>, kernels::math::Bits<T>, T>;
      if (reduction == Sum) return &kKernel<Folding<Wrapping, Adding<Wrapping>>, Type>;
      if (reduction == Product) return &kKernel<Folding<Wrapping, Multiplying<Wrapping>>, Type>;
    }
    if constexpr (std::is_floating_point_v<T>) {
      if (reduction == LogSumExp) return &kKernel<Folding<T, ByFunctor<kernels::LogAddExp>>, Type>;
      if (reduction == Hypot) return &kKernel<Length<T>, Type>;
      if (reduction == Variance) return &kKernel<Spread<T, false>, Type>;
      return &kKernel<Spread<T, true>, Type, Spread<T, false>>;
    }
  }
  return nullptr;
}

}  // namespace

const ReduceKernel& find_reduction(Reduction reduction, DType dtype) {
#define ISTHMUS_ROW(type, ...) &find_for_type<kernels::type, DType::type>,
  static constexpr std::array kFinders = {ISTHMUS_READABLE_DTYPES(ISTHMUS_ROW)};
#undef ISTHMUS_ROW
  return *kFinders[static_cast<size_t>(dtype)](reduction);
}

}  // namespace isthmus::host::isa
