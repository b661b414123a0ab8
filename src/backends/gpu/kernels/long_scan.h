// Scans long lines with one read from memory. Each group totals a tile that lies some way ahead,
// and posts that. It then scans its own tile, which an earlier group has brought into the cache,
// and whose predecessors' totals are nearly always posted by then.
//
// A group waits only for earlier ones, so the device must start them in order. Totals are combined
// in a fixed tree, so results do not depend on timing.
#pragma once

#include "backends/gpu/kernels/scan.h"

namespace isthmus::kernels {

// One line's totals: of each tile, of each kFanIn tiles, and of all up to each kFanIn² tiles.
// A word has 32 bits of a value and a flag, so it needs no fence. All start as zeros.
template <class T, class Reducer>
struct PostedTotals {
  static constexpr int kWords = WordsOf<T>::kCount;

  ISTHMUS_GLOBAL volatile UInt64* words;
  Int32 tiles;

  ISTHMUS_INLINE Int64 slot(Int32 level, Int32 index) const {
    return Int64(index) + (level > 0 ? tiles : 0) + (level > 1 ? tiles / kFanIn : 0);
  }

  ISTHMUS_INLINE void write(Int64 slot, T value) const {
    if (thread_index() > 0) return;
    const auto parts = bit_cast<WordsOf<T>, T>(value);
#pragma unroll
    for (int i = 0; i < kWords; ++i) words[slot * kWords + i] = UInt64{1} << 32 | parts.at[i];
  }

  ISTHMUS_INLINE T await(Int64 slot) const {
    WordsOf<T> parts;
    for (bool is_whole = false; !is_whole;) {
      is_whole = true;
#pragma unroll
      for (int i = 0; i < kWords; ++i) {
        const UInt64 word = words[slot * kWords + i];
        parts.at[i] = UInt32(word);
        is_whole &= word >> 32 != 0;
      }
    }
    return bit_cast<T, WordsOf<T>>(parts);
  }

  // This thread's term of the total before a tile, over the first `levels`.
  ISTHMUS_INLINE T term_before(Int32 tile, Int32 levels) const {
    const Int32 level = thread_index() / kFanIn;
    const Int32 lane = thread_index() % kFanIn;
    const Int32 own = level == 0 ? tile : level == 1 ? tile / kFanIn : tile / (kFanIn * kFanIn);
    const Int32 index = level < 2 ? own - own % kFanIn + lane : own - 1 + lane;
    return level < levels && index >= 0 && index < own ? await(slot(level, index))
                                                       : Reducer::start();
  }

  ISTHMUS_INLINE T before(Int32 tile, Int32 levels, ISTHMUS_LOCAL char* scratch) const {
    return team_reduce<T>(term_before(tile, levels), Team{1, kGroupSize}, Reducer{}, scratch);
  }

  // Every thread of the group must call it.
  ISTHMUS_INLINE void post(Int32 tile, T total, ISTHMUS_LOCAL char* scratch) const {
    write(slot(0, tile), total);
    if ((tile + 1) % kFanIn != 0) return;
    write(slot(1, tile / kFanIn), Reducer{}(before(tile, 1, scratch), total));
    if ((tile + 1) % (kFanIn * kFanIn) != 0) return;
    write(slot(2, tile / (kFanIn * kFanIn)), Reducer{}(before(tile, 3, scratch), total));
  }
};

template <int kVector, int kItems, class Program, class Args>
ISTHMUS_INLINE void long_scan(Program& program, const Args& arguments,
                              ISTHMUS_LOCAL char* scratch) {
  using Index = typename Args::Index;
  using Reducer = typename Program::Reducer;
  using T = typename Program::Value;
  constexpr Team kAll = {1, kGroupSize};
  const LongScanHeader header = arguments.header;
  const ThreadCoords<Index> coords = find_coords<Index>(header.lines);
  const auto starts = find_line_starts<1>(arguments, coords);
  const PostedTotals<T, Reducer> posted{
      (ISTHMUS_GLOBAL volatile UInt64*)program.workspace +
          coords.group * posted_totals(header.tiles) * WordsOf<T>::kCount,
      header.tiles};
  const auto points_of = [&](Int32 tile) {
    return find_items<kVector, kItems, true>(arguments, starts,
                                             Index(tile) * (kItems * kGroupSize) + thread_index(),
                                             kGroupSize, Index(header.lines.along.count));
  };

  const auto ahead = Int32(coords.part);
  const Int32 tile = ahead - header.lead;
  T total_ahead = Reducer::start();
  if (ahead < header.tiles) program.fetch(arguments, points_of(ahead));
  const T term = tile >= 0 ? posted.term_before(tile, 3) : Reducer::start();
  // A scan in place must not overwrite its tile before that has been totalled.
  if (tile >= 0 && thread_index() == kGroupSize - 1) posted.await(posted.slot(0, tile));
  if (ahead < header.tiles) {
#pragma unroll
    for (int i = 0; i < kItems * kVector; ++i)
      total_ahead = Reducer{}(total_ahead, program.compute(arguments, i / kVector, i % kVector));
  }
  using Two = Vec<T, 2>;
  const Two totals =
      team_reduce<Two>({{total_ahead, term}}, kAll, EachRun<Two, Reducer>{}, scratch);
  if (ahead < header.tiles) posted.post(ahead, totals.at[0], scratch);
  if (tile < 0) return;

  Vec<T, 1> carried = {{totals.at[1]}};
  scan_round<kVector, kItems, kAlong>(
      program, arguments, LastUse<Points<Args, kItems>>{points_of(tile)}, kAll, carried, scratch);
}

}  // namespace isthmus::kernels
