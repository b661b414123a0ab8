// Scans each line with a team of threads, which walks along it and carries the total so far. No
// group waits for another: where lines are cut into parts, the totals before each are found first.
//
// Elements that do not exist come after all that do, so their values reach no result.
#pragma once

#include "backends/gpu/kernels/lines.h"
#include "backends/gpu/kernels/reducers.h"

namespace isthmus::kernels {

template <class Runs, class Reducer>
struct EachRun {
  ISTHMUS_INLINE Runs operator()(Runs a, Runs b) const {
#pragma unroll
    for (int run = 0; run < Runs::kCount; ++run) a.at[run] = Reducer{}(a.at[run], b.at[run]);
    return a;
  }
};

// A thread has several runs of consecutive points. With kAcross, each run is in a line of its own,
// and spans all the items. With kAlong, each run is an item, and the team's lanes take turns.
// `carried` has each line's total so far.
template <int kVector, int kItems, int kOrientation, class Program, class Args, class AnyPoints,
          class Runs>
ISTHMUS_INLINE void scan_round(Program& program, const Args& arguments, const AnyPoints& points,
                               Team team, Runs& carried, ISTHMUS_LOCAL char* scratch) {
  using Reducer = typename Program::Reducer;
  using T = typename Program::Value;
  constexpr bool kIsAcross = kOrientation == kAcross;
  constexpr int kRuns = kIsAcross ? kVector : kItems;
  constexpr int kLength = kIsAcross ? kItems : kVector;
  constexpr int kLines = kIsAcross ? kVector : 1;
  program.fetch(arguments, points);

  T values[kRuns][kLength];
  Vec<T, kRuns> totals, identity;
#pragma unroll
  for (int run = 0; run < kRuns; ++run) {
#pragma unroll
    for (int i = 0; i < kLength; ++i) {
      const T value = program.compute(arguments, kIsAcross ? i : run, kIsAcross ? run : i);
      values[run][i] = value;
      if (i > 0) values[run][i] = Reducer{}(values[run][i - 1], value);
    }
    totals.at[run] = values[run][kLength - 1];
    identity.at[run] = Reducer::start();
  }
  const auto scanned =
      team_scan<Vec<T, kRuns>>(totals, identity, team, EachRun<Vec<T, kRuns>, Reducer>{}, scratch);

#pragma unroll
  for (int run = 0; run < kRuns; ++run) {
    const T before = Reducer{}(carried.at[run % kLines], scanned.before.at[run]);
    carried.at[run % kLines] = Reducer{}(carried.at[run % kLines], scanned.total.at[run]);
#pragma unroll
    for (int i = 0; i < kLength; ++i)
      program.y0.values[kIsAcross ? i : run].at[kIsAcross ? run : i] =
          convert_number<typename Program::Output, T>(Reducer{}(before, values[run][i]));
  }
  program.write(arguments, points);
}

template <int kVector, int kItems, int kOrientation, class Program, class Args>
ISTHMUS_INLINE void scan(Program& program, const Args& arguments, ISTHMUS_LOCAL char* scratch) {
  using Index = typename Args::Index;
  using T = typename Program::Value;
  constexpr bool kIsAcross = kOrientation == kAcross;
  constexpr int kLines = kIsAcross ? kVector : 1;
  const ScanHeader header = arguments.header;
  const ThreadCoords<Index> coords = find_coords<Index>(header.lines);
  auto starts = find_line_starts<1>(arguments, coords);
  bound<kLines>(arguments, !starts.at[0].is_empty(), starts.at[0]);

  Vec<T, kLines> carried;
#pragma unroll
  for (int line = 0; line < kLines; ++line) {
    const Int64 at = (coords.part - 1) * header.line_count + starts.at[0].at[Args::kMark] + line;
    carried.at[line] = Program::Reducer::start();
    if (coords.part > 0 && starts.at[0].holds(line))
      carried.at[line] = load<T>(program.workspace + at * sizeof(T));
  }

#pragma unroll 1
  for (Index start = coords.begin; start < coords.end; start += kItems * coords.lanes) {
    const Index first = start + coords.lane * (kIsAcross ? kItems : 1);
    const auto points = find_items<kVector, kItems>(arguments, starts, first,
                                                    kIsAcross ? 1 : coords.lanes, coords.end);
    scan_round<kVector, kItems, kOrientation>(program, arguments, points, coords.team, carried,
                                              scratch);
  }
}

}  // namespace isthmus::kernels
