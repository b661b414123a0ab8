// What the host passes to the kernels that evaluate an Expression. Both sides include it.
#pragma once

#include "backends/gpu/kernels/arguments.h"

namespace isthmus::kernels {

// A thread works on items, each a vector of neighbouring points along one axis. This is how an
// operand's elements for an item lie in memory.
enum class Pattern : UInt8 {
  Aligned,  // in one aligned word, or for an output in several
  Shifted,  // side by side, anywhere in two such words
  Across,   // each in an aligned word, beside those of the thread's other items
  Woven,    // in aligned words, which the thread's items share element by element, as RGB does
  Same,     // there is only one, or for an output one in each line
  Strided,  // anywhere
  Offset,   // nowhere: the value is its own offset
};

// A channel is a sum of indices times strides: each operand's offset in elements, the inputs first,
// then the index along the vectors' axis, then a mark that each kernel uses in its own way.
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
  Index item_step[kChannels];  // from one row of a block to the next
  ProgramAxis<Index, kChannels> axes[kAxes];
};

struct MapHeader {
  AxisList items;  // or a group's tiles of blocks
  // A row's first vector starts early, by (phase + the first output's offset) & phase_mask
  // elements, so that the output's vectors are aligned.
  Int32 phase, phase_mask;
  Int64 rows;      // the mark is the row
  Int64 row_bits;  // a tile has 2 ** row_bits blocks from top to bottom
};

// How the rows of a Map's blocks lie in vectors. Knowing more saves instructions and registers.
enum Rows : UInt8 {
  kEndRagged,   // the last vector may be a part of one
  kStartEarly,  // and so may the first: see MapHeader::phase
  kAreWhole,
};

// How many neighbouring threads take neighbouring blocks of a row.
constexpr int kBlockRunBits = 3;

// How the threads of a group share a reduction or a scan. Those whose indices differ only in the
// bits from `near_bits` up to `span_bits` are the lanes of one team, which has its own results.
struct Crew {
  Int32 near_bits, span_bits;
};

// What both have. A line is the points that go into one result, or one run of results.
struct Lines {
  AxisList kept, along;
  Crew crew;
  Int32 groups_per_part;
  Int32 parts;  // of each line
  Int64 items_per_part;
};

// Which way a thread's items and their vectors lie.
enum Course : UInt8 {
  kAlong,   // all in one line
  kAcross,  // each element of a vector in another line
  kApart,   // each item in another line
};

struct ReduceHeader {
  Lines lines;     // the mark is the place in the line
  UInt64 divisor;  // its bits
  Int64 merges;    // whether this is the second pass, which reads the parts' states
};

// Where the lines of a LinesTask stay between its passes.
enum Holding : UInt8 {
  kInCache,
  kInRegisters,
  kInRegistersWhole,  // and they are whole vectors
};

struct LinesHeader {
  Lines lines;
};

struct ScanHeader {
  Lines lines;       // the mark is the line's number
  Int64 line_count;  // the totals before each part but the first lie this far apart
};

}  // namespace isthmus::kernels
