// What the host passes to the kernels that evaluate an Expression. Both sides include it.
#pragma once

#include "backends/gpu/kernels/arguments.h"

namespace isthmus::kernels {

// A thread works on items, each a vector of neighbouring points along one axis. This is how an
// operand's elements for an item lie in memory.
enum class Pattern : UInt8 {
  Aligned,      // in one aligned word, or for an output in several
  Shifted,      // side by side, anywhere in two such words
  Transposed,   // each in an aligned word, beside those of the thread's other items
  Interleaved,  // in aligned words, which the thread's items share element by element, as RGB does
  Same,         // one element for all, or for an output one for each line
  Strided,      // anywhere
  Offset,       // nowhere: the value is its own offset
  InWindow,     // among the rows that a Window holds for several inputs: see windows.h
};

// A channel is a sum of indices times strides. There is one for each operand's offset in elements,
// inputs first. Two more follow: the index along the vectors' axis, and the mark, whose meaning
// each kernel's header gives.
constexpr int kExtraChannels = 2;

template <class Index, int kChannels>
struct ProgramAxis {
  Index count;
  Index multiplier, shift;  // divide by `count`
  Index strides[kChannels];
};

template <class Header, class IndexType, int kOperands, int kWords, int kAxes>
struct ProgramArguments {
  using Index = IndexType;
  static constexpr int kChannels = kOperands + kExtraChannels;
  static constexpr int kColumn = kOperands;
  static constexpr int kMark = kOperands + 1;

  Header header;
  Int64 columns;               // the length of the vectors' axis
  UInt64 words[kWords];        // two for each constant, then the origin of each Offset operand
  Index step[kChannels];       // from one element of a vector to the next
  Index item_step[kChannels];  // from one row of a microtile to the next
  ProgramAxis<Index, kChannels> axes[kAxes];
};

struct MapHeader {
  AxisList items;  // or, in map_microtiles, the tiles
  // A row's first vector starts early, by (phase + the first output's offset) & phase_mask
  // elements, so that the output's vectors are aligned.
  Int32 phase, phase_mask;
  Int64 rows;      // the mark is the row
  Int64 row_bits;  // a tile is 2 ** row_bits microtiles high
};

constexpr int kListWords = 320;

struct ListHeader {
  Int32 members, rows;
  Int64 pitch;
  // For each member a word, whose low half is its columns, and whose high half counts the groups up
  // to its end. Then each operand's distance in elements from that of the first member.
  Int64 words[kListWords];
};

constexpr int kMostWindows = 6;

struct WindowHeader {
  AxisList tiles;
  Int64 rows;      // the mark is the row
  Int64 row_bits;  // a tile is 2 ** row_bits microtiles high
  // For each Window: the bytes from its first input's first element to the last of any of them.
  Int64 reaches[kMostWindows];
};

// How the rows of microtiles align with vectors. Knowing more saves instructions and registers.
enum RowAlignment : UInt8 {
  kEndRagged,   // the last vector may be a part of one
  kStartEarly,  // and so may the first: see MapHeader::phase
  kAreWhole,
};

// log2 of the neighbouring threads that take neighbouring microtiles of a row.
constexpr int kMicrotileRunBits = 3;

// How the threads of a group share a reduction or a scan. Those whose indices differ only in the
// bits from `near_bits` up to `span_bits` are the lanes of one team, which has its own results.
struct TeamShape {
  Int32 near_bits, span_bits;
};

// How the lines of a reduction or scan are shared out. A line is the points that are reduced or
// scanned together.
struct LineLayout {
  AxisList kept, along;
  TeamShape team_shape;
  Int32 groups_per_part;
  Int32 parts;  // of each line
  Int64 items_per_part;
};

// Which way a thread's items and their vectors lie.
enum Orientation : UInt8 {
  kAlong,   // all in one line
  kAcross,  // each element of a vector in another line
  kApart,   // each item in another line
};

struct ReduceHeader {
  LineLayout lines;  // the mark is the position in the line
  UInt64 divisor;    // its bits
  Int64 merges;      // whether this is the second pass, which reads the parts' states
};

// Where the lines of a LinesTask stay between its passes.
enum LineStorage : UInt8 {
  kInCache,
  kInRegisters,
  kInRegistersWhole,  // and their lengths are whole vectors
};

struct LinesHeader {
  LineLayout lines;
};

struct ScanHeader {
  LineLayout lines;  // the mark is the line's number
  Int64 line_count;  // the totals before each part but the first lie this far apart
};

struct LongScanHeader {
  LineLayout lines;
  Int32 tiles;  // of each line
  Int32 lead;   // in tiles
};

// How many totals of a long scan are combined into one of the next level.
constexpr int kFanIn = 32;
ISTHMUS_INLINE constexpr Int64 posted_totals(Int64 tiles) {
  return tiles + tiles / kFanIn + tiles / (kFanIn * kFanIn);
}

}  // namespace isthmus::kernels
