#include "backends/gpu/copy/tile_shape.h"

#include <algorithm>
#include <numeric>

#include "backends/gpu/runtime/tuning.h"

namespace isthmus::gpu {

using kernels::kGroupSize;
using kernels::kSectorBytes;

int64_t even_piece(int64_t length, int64_t most, int64_t unit) {
  if (most >= length) return length;
  return round_up(divide_up(length, divide_up(length, most / unit * unit)), unit);
}

TileShape::TileShape(const CopyTask& task)
    : task(task),
      rank(task.shape.size()),
      to_size(itemsize(task.dst.dtype)),
      from_size(itemsize(task.src.dtype)),
      extents(rank, 1) {
  for (int axis = rank - 1; axis >= 0; --axis) {
    dst_order.push_back(axis);
    if (task.src.strides[axis] != 0) src_order.push_back(axis);
  }
  std::ranges::sort(src_order, {}, [&](int64_t axis) { return src_distance(axis); });
  int64_t wanted = std::min(tuning::kTileVector, kernels::kVectorBytes / to_size);
  while (wanted > 1 && !use_vector(wanted)) wanted /= 2;
  choose_extents();
  choose_overlap();
}

// Stores can be vectors if a few short axes and a part of the next make up each one, and all the
// axes outside those keep the alignment.
bool TileShape::use_vector(int64_t length) {
  constexpr int64_t kShort = 16;
  if (reinterpret_cast<std::uintptr_t>(task.dst.data) % (length * to_size) != 0) return false;
  const auto keeps_alignment = [&](int64_t stride) { return stride % length == 0; };
  int64_t inside = 1;
  for (int axis = rank - 1; axis >= 0 && inside <= kShort; inside *= task.shape[axis--]) {
    if (task.dst.strides[axis] != inside) return false;
    if (!keeps_alignment(inside * task.shape[axis]) ||
        !std::all_of(task.dst.strides.begin(), task.dst.strides.begin() + axis, keeps_alignment))
      continue;
    vector = length;
    vector_axis_ = axis;
    vector_unit_ = vector / std::gcd(vector, inside);
    std::copy(task.shape.begin() + axis, task.shape.end(), extents.begin() + axis);
    extents[axis] = vector_unit_;
    return true;
  }
  return false;
}

int64_t TileShape::unit_for(int64_t axis, int64_t most, int64_t elements) const {
  if (axis != vector_axis_) return 1;
  const int64_t coarse = elements / std::gcd(elements, task.dst.strides[axis]);
  return most >= 2 * coarse ? std::max(coarse, vector_unit_) : vector_unit_;
}

TileShape::Run TileShape::run_along(const Dims& order) const {
  Run run;
  for (const int64_t axis : order) {
    run.elements *= extents[axis];
    if (extents[axis] == task.shape[axis]) continue;
    run.open_axis = axis;
    break;
  }
  return run;
}

bool TileShape::grow(int64_t axis, int64_t most_elements) {
  if (axis < 0) return false;
  const int64_t now = extents[axis];
  const int64_t length = task.shape[axis];
  const int64_t others = volume_ / now;
  int64_t most = std::min(most_elements / others, length <= 3 * now ? length : 2 * now);
  if (most < length && most > kWarp) most -= most % 8;  // or a warp might get one odd column
  if (most <= now) return false;
  const int64_t next = even_piece(length, most, unit_for(axis, most, kSectorBytes / to_size));
  if (next <= now) return false;
  extents[axis] = next;
  volume_ = others * next;
  return true;
}

// Memory is fastest in long runs, so the side whose runs are shorter grows next.
void TileShape::choose_extents() {
  const int64_t step = src_order.empty() ? 1 : src_distance(src_order[0]) / from_size;
  const int64_t read_size = from_size * (step <= kLargestReadStep ? step : 1);
  const int64_t kept_size = from_size < kBankBytes ? read_size : from_size;
  const int64_t ratio = from_size < kBankBytes ? tuning::kNarrowRunRatio : 1;
  const int64_t bytes = rank >= tuning::kVeryManyTileAxes ? tuning::kVeryManyAxesTileBytes
                        : rank >= tuning::kManyTileAxes   ? tuning::kManyAxesTileBytes
                                                          : tuning::kTileBytes;
  const int64_t most = std::min(bytes / kept_size, 2 * bytes / to_size);
  volume_ = extents.product();
  for (bool grew = true; grew;) {
    Run first = run_along(dst_order);
    Run second = run_along(src_order);
    if (second.elements * read_size * ratio < first.elements * to_size) std::swap(first, second);
    grew = grow(first.open_axis, most) || grow(second.open_axis, most);
  }
}

// Overlaps tiles so that each writes whole sectors: see kernels::Trim. This pays where rows are cut
// often, at offsets that split sectors.
void TileShape::choose_overlap() {
  const auto [elements, axis] = run_along(dst_order);
  const int64_t bytes = elements * to_size;
  if (axis < 0 || from_size == 1 || bytes < tuning::kShortestTrimmedBytes ||
      bytes > tuning::kLongestTrimmedBytes || elements > kGroupSize * vector ||
      task.shape[axis] < tuning::kFewestTrimmedTiles * extents[axis])
    return;
  uint64_t cuts = reinterpret_cast<std::uintptr_t>(task.dst.data) | bytes;
  for (int outer = 0; outer < axis; ++outer) cuts |= dst_stride(outer);
  int64_t inside = 1;
  for (int inner = rank - 1; inner >= axis; inside *= task.shape[inner--])
    if (task.dst.strides[inner] != inside) return;
  const int64_t unit = axis == vector_axis_ ? vector_unit_ : 1;
  const int64_t overlap =
      round_up(divide_up(kSectorBytes - vector * to_size, dst_stride(axis)), unit);
  if (cuts % kSectorBytes == 0 || 4 * overlap > extents[axis]) return;
  overlap_axis_ = axis;
  overlap_ = overlap;
  extents[axis] = even_piece(task.shape[axis] - overlap, extents[axis] - overlap, unit) + overlap;
}

StridedAxis TileShape::tiles_along(int64_t axis) const {
  const int64_t step = extents[axis] - (axis == overlap_axis_ ? overlap_ : 0);
  const int64_t last = task.shape[axis] - extents[axis];
  return {divide_up(last, step) + 1, step, last, dst_stride(axis), src_stride(axis)};
}

// Tiles that share sectors should run close in time. So the cut axes vary fastest, starting with
// the one that has fewer tiles.
kernels::AxisList TileShape::list_tiles(StridedAxes& axes, kernels::Trim& trim) const {
  int64_t first = run_along(dst_order).open_axis;
  int64_t second = run_along(src_order).open_axis;
  if (first >= 0 && second >= 0 && tiles_along(second).count < tiles_along(first).count)
    std::swap(first, second);
  if (overlap_ > 0)
    trim = {static_cast<int32_t>(run_along(dst_order).elements),
            static_cast<int32_t>(tiles_along(overlap_axis_).count),
            static_cast<int32_t>(first == overlap_axis_ ? 1 : tiles_along(first).count)};
  if (first >= 0) axes.add(tiles_along(first));
  if (second >= 0 && second != first) axes.add(tiles_along(second));
  for (const int64_t axis : dst_order)
    if (axis != first && axis != second) axes.add(tiles_along(axis));
  return axes.end_list();
}

}  // namespace isthmus::gpu
