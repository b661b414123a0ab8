#include "backends/host/block_shape.h"

#include <bit>

#include "backends/host/footprint.h"

namespace isthmus::host {
namespace {

// A block grows along one side's axes, each made whole before the next begins, so that several
// short axes act as one long one.
struct Growth {
  AxisList<int> order;
  int next = 0;

  // The axis to lengthen, or -1 if all are whole.
  int open_axis(const Axes& whole, const Axes& block) {
    while (next < order.size() && block[order[next]].length == whole[order[next]].length) ++next;
    return next < order.size() ? order[next] : -1;
  }

  // The elements that follow one another on this side.
  int64_t run_length(const Axes& block) const {
    int64_t length = 1;
    for (int i = 0; i <= next && i < order.size(); ++i) length *= block[order[i]].length;
    return length;
  }
};

// Twice as long, or whole if little would be left.
int64_t doubled(int64_t extent, int64_t length) {
  return 2 * extent + extent / 2 >= length ? length : 2 * extent;
}

// The same number of pieces, but with no sliver at the end. A multiple of the grain keeps tiles
// whole, and lines aligned where they were.
int64_t evened(int64_t extent, int64_t length, int64_t grain) {
  const int64_t even = divide_up(length, divide_up(length, extent));
  return extent < 2 * grain ? extent : std::min(extent, divide_up(even, grain) * grain);
}

}  // namespace

Axes choose_block(const CopyJob& job) {
  const Axes& whole = job.axes;
  const int64_t budget = job.prefetching ? 40 << 10 : 20 << 10;
  const int64_t dst_weight = 4;
  Growth dst{axes_by_stride(whole, &Axis::dst)};
  Growth src{axes_by_stride(whole, &Axis::src)};
  const auto fits = [&](const Axes& block) {
    const Footprint read = find_footprint(block, src.order, &Axis::src, job.src_size);
    return element_count(block) * std::max(job.dst_size, job.src_size) <= budget &&
           read.run_bytes * read.run_count <= budget;
  };
  if (fits(whole)) return whole;

  Axes block = whole;
  for (Axis& axis : block) axis.length = 1;
  const auto try_to_grow = [&](int axis) {
    if (axis < 0) return false;
    const int64_t before = block[axis].length;
    block[axis].length = doubled(before, whole[axis].length);
    if (fits(block)) return true;
    block[axis].length = before;
    return false;
  };
  while (true) {
    const int dst_axis = dst.open_axis(whole, block);
    const int src_axis = src.open_axis(whole, block);
    const bool dst_first = dst.run_length(block) * job.dst_size * 2 <
                           dst_weight * src.run_length(block) * job.src_size;
    if (!try_to_grow(dst_first ? dst_axis : src_axis) &&
        !try_to_grow(dst_first ? src_axis : dst_axis))
      break;
  }
  for (int i = 0; i < block.size(); ++i)
    if (block[i].length < whole[i].length)
      block[i].length = evened(block[i].length, whole[i].length,
                               kLineBytes / std::min(job.dst_size, job.src_size));
  return block;
}

BlockGrid arrange_blocks(const Axes& whole, const Axes& block) {
  const AxisList<int> orders[] = {axes_by_stride(whole, &Axis::src),
                                  axes_by_stride(whole, &Axis::dst)};
  BlockGrid grid;
  PerAxis<bool> placed{};
  const auto place = [&](int axis) {
    placed[axis] = true;
    grid.cut(axis, whole[axis].length, block[axis].length);
  };
  for (int axis = 0; axis < whole.size(); ++axis)
    if (block[axis].length == whole[axis].length) place(axis);
  for (int turn = 0; turn < 2 * whole.size(); ++turn) {
    const AxisList<int>& order = orders[turn % 2];
    const int* axis = std::ranges::find_if(order, [&](int i) { return !placed[i]; });
    if (axis != order.end()) place(*axis);
  }
  return grid;
}

}  // namespace isthmus::host
