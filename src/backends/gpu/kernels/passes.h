// A team of threads takes each line of a LinesTask through all of its passes. If it can hold the
// line in its registers, that is read once; otherwise again for each pass, from the cache.
#pragma once

#include "backends/gpu/kernels/quick_division.h"
#include "backends/gpu/kernels/reduce.h"

namespace isthmus::kernels {

template <int kNumber>
struct Pass {};

template <class Args, int kVector, int kItems, int kHolding>
struct Line {
  using Index = typename Args::Index;
  static constexpr bool kHeld = kHolding != kInCache;

  Post<Index> post;
  Points<Args, 1> home;

  ISTHMUS_INLINE void find(const Args& arguments) {
    post = find_post<Index>(arguments.header.lines);
    home = find_homes<1>(arguments, post);
  }

  ISTHMUS_INLINE Points<Args, kItems> items_from(const Args& arguments, Index first) const {
    return find_items<kVector, kItems, kHeld, kHolding != kInRegistersWhole>(arguments, home, first,
                                                                             post.lanes, post.end);
  }

  // Every thread of the team gets the same result.
  template <class Reducer, class Program, class AnyPass>
  ISTHMUS_INLINE typename Reducer::Result reduce(Program& program, AnyPass pass,
                                                 const Args& arguments, UInt64 divisor,
                                                 ISTHMUS_LOCAL char* scratch) const {
    using State = typename Reducer::State;
    Several<typename Reducer::Running, 1> running = {{Reducer::start()}};
    program.begin(pass, arguments);
    Index first = post.lane;
#pragma unroll 1
    do {
      const auto points = items_from(arguments, first);
      program.template fetch<0, kItems>(pass, arguments, points);
      Several<typename Reducer::Result, kVector * kItems> values;
#pragma unroll
      for (int i = 0; i < kVector * kItems; ++i)
        values.at[i] = program.compute(pass, arguments, i / kVector, i % kVector);
      add_round<kVector, kItems, kAlong, Reducer>(arguments, points, values, running);
      first += kItems * post.lanes;
    } while (!kHeld && first < post.end);
    const State total =
        team_reduce<State>(Reducer::settle(running.at[0]), post.team, Reducer{}, scratch);
    return Reducer::result(team_first<State>(total, post.team), divisor);
  }

  template <class Program, class AnyPass>
  ISTHMUS_INLINE void write(Program& program, AnyPass pass, const Args& arguments) const {
    program.begin(pass, arguments);
    Index first = post.lane;
#pragma unroll 1
    do {
      write_from<0>(program, pass, arguments, items_from(arguments, first),
                    first == 0 && !home.at[0].is_empty());
      first += kItems * post.lanes;
    } while (!kHeld && first < post.end);
  }

  // A held line leaves few registers for the last pass's own operands, so that goes by parts.
  static constexpr int kItemsInPart = kHeld && kItems >= 4 ? kItems / 2 : kItems;

  template <int kFirst, class Program, class AnyPass, class AnyPoints>
  ISTHMUS_INLINE static void write_from(Program& program, AnyPass pass, const Args& arguments,
                                        const AnyPoints& points, bool starts_line) {
    constexpr int kEnd = kFirst + kItemsInPart;
    program.template fetch<kFirst, kEnd>(pass, arguments, points);
    compute_part<kFirst, Program::kDividesQuickly>(program, pass, arguments);
    if constexpr (Program::kDividesQuickly)
      if (!program.division.was_exact()) compute_part<kFirst, false>(program, pass, arguments);
    program.template write<kFirst, kEnd>(arguments, points, starts_line);
    if constexpr (kEnd < kItems) write_from<kEnd>(program, pass, arguments, points, starts_line);
  }

  template <int kFirst, bool kQuick, class Program, class AnyPass>
  ISTHMUS_INLINE static void compute_part(Program& program, AnyPass pass, const Args& arguments) {
#pragma unroll
    for (int i = kFirst * kVector; i < (kFirst + kItemsInPart) * kVector; ++i)
      program.template compute<kQuick>(pass, arguments, i / kVector, i % kVector);
  }
};

}  // namespace isthmus::kernels
