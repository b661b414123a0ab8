// A set of addresses, to tell quickly that new memory meets none of many others.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace isthmus {

class ByteRanges {
 public:
  bool meets(const std::byte* start, size_t bytes) const {
    const Range range = range_of(start, bytes);
    const auto next = std::ranges::upper_bound(ranges_, range.start, {}, &Range::end);
    return next != ranges_.end() && next->start < range.end;
  }

  void add(const std::byte* start, size_t bytes) {
    const Range range = range_of(start, bytes);
    const auto first = std::ranges::lower_bound(ranges_, range.start, {}, &Range::end);
    auto last = first;
    while (last != ranges_.end() && last->start <= range.end) ++last;
    if (first == last) {
      ranges_.insert(first, range);
    } else {
      *first = {std::min(first->start, range.start), std::max(last[-1].end, range.end)};
      ranges_.erase(first + 1, last);
    }
  }

  void clear() { ranges_.clear(); }

 private:
  struct Range {
    uintptr_t start, end;
  };

  static Range range_of(const std::byte* start, size_t bytes) {
    const auto address = reinterpret_cast<uintptr_t>(start);
    return {address, address + bytes};
  }

  std::vector<Range> ranges_;  // in order, and apart
};

}  // namespace isthmus
