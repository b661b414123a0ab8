// Planning for kernels/tiled.h: a tile's layout in local memory, and which thread moves what.
#include "backends/gpu/copy/plan.h"

#include <algorithm>

#include "backends/gpu/copy/tile_shape.h"
#include "backends/gpu/runtime/tuning.h"

namespace isthmus::gpu {
namespace {

using kernels::kGroupSize;

constexpr int64_t kMostLocalBytes = 48 << 10;

// The worst bank conflict in a warp, indexed by the byte distance between its threads modulo 128.
constexpr auto kConflicts = [] {
  std::array<int, 128> most{};
  for (int distance = 0; distance < 128; ++distance) {
    std::array<int, kWarp> threads{};
    for (int thread = 0; thread < kWarp; ++thread)
      most[distance] = std::max(most[distance], ++threads[thread * distance / kBankBytes % kWarp]);
  }
  return most;
}();

class TileLayout {
 public:
  explicit TileLayout(const CopyTask& task) : shape_(task) {}

  bool write(Launch& launch) {
    for (const int64_t granule : {tuning::kGranuleBytes, kBankBytes})
      if (granule > shape_.from_size && lay_out(granule) && write_arguments(launch)) return true;
    return lay_out(shape_.from_size) && write_arguments(launch);
  }

 private:
  // The distance in the tile between rows of `bytes`. It equals the source's modulo the granule,
  // leaves room for the granules that stick out, and spreads a column over the banks.
  int64_t pitch_for(int64_t bytes, int64_t axis) const {
    const int64_t source_distance = shape_.src_distance(axis);
    int64_t pitch = bytes + (is_aligned_ ? 0 : granule_ - shape_.from_size);
    pitch += ((source_distance - pitch) % granule_ + granule_) % granule_;
    const int64_t unit = std::max(granule_, kBankBytes);
    if (pitch < 4 * unit) return pitch;
    if (axis == shape_.rank - 1 && shape_.from_size < kBankBytes) {
      const auto conflicts = [&](int64_t distance) {
        return kConflicts[distance * shape_.vector % 128];
      };
      int64_t best = pitch;
      for (int64_t other = pitch + unit; other <= pitch + std::max(unit, pitch / 6); other += unit)
        if (conflicts(other) < conflicts(best)) best = other;
      return best;
    }
    const auto crowds_banks = [&](int64_t distance) {
      const int64_t phase = distance % (16 * kBankBytes);
      return distance % (2 * unit) == 0 || std::min(phase, 16 * kBankBytes - phase) < unit;
    };
    while (crowds_banks(pitch)) pitch += unit;
    return pitch;
  }

  // The source's nearest axes form a span that is read whole; the others are rows of spans. False
  // if the spans are too short for the granule.
  bool lay_out(int64_t granule) {
    granule_ = granule;
    local_strides_ = Dims(shape_.rank);
    const int64_t largest_gap = granule > shape_.from_size && shape_.from_size < kBankBytes
                                    ? (kLargestReadStep - 1) * shape_.from_size
                                    : 0;
    span_ = shape_.from_size;
    for (span_axes_ = 0; span_axes_ < shape_.src_order.size(); ++span_axes_) {
      const int64_t axis = shape_.src_order[span_axes_];
      const int64_t distance = shape_.src_distance(axis);
      // A row in the span cannot be padded against bank conflicts.
      const int64_t unit = std::max(granule, kBankBytes);
      const bool needs_padding = distance >= 16 * unit || distance % (4 * unit) == 0;
      if (distance > span_ + largest_gap || (span_axes_ > 0 && needs_padding)) break;
      local_strides_[axis] = distance;
      span_ += (shape_.extents[axis] - 1) * distance;
    }
    if (granule > shape_.from_size && span_ < 4 * granule) return false;

    int64_t address_bits = reinterpret_cast<std::intptr_t>(lowest_source()) | span_;
    for (int i = 0; i < shape_.src_order.size(); ++i) {
      const int64_t axis = shape_.src_order[i];
      if (i >= span_axes_)
        address_bits |= shape_.src_stride(axis);
      else if (shape_.extents[axis] < shape_.task.shape[axis])
        address_bits |= (shape_.tiles_along(axis).step | shape_.tiles_along(axis).last) *
                        shape_.src_distance(axis);
    }
    is_aligned_ = address_bits % granule == 0;

    tile_bytes_ = span_;
    for (int i = span_axes_; i < shape_.src_order.size(); ++i) {
      const int64_t axis = shape_.src_order[i];
      if (shape_.extents[axis] == 1) continue;
      local_strides_[axis] = pitch_for(tile_bytes_, axis);
      tile_bytes_ += (shape_.extents[axis] - 1) * local_strides_[axis];
    }
    tile_bytes_ += 2 * granule;
    return true;
  }

  // The lowest source address of the first tile.
  const std::byte* lowest_source() const {
    const std::byte* lowest = shape_.task.src.data;
    for (int axis = 0; axis < shape_.rank; ++axis)
      lowest += (shape_.extents[axis] - 1) * std::min<int64_t>(shape_.src_stride(axis), 0);
    return lowest;
  }

  // The axis of which the threads take only a piece, and its index in the list.
  struct Cut {
    int place;
    StridedAxis whole;
    int64_t piece;
  };

  // Spreads the first axes over `columns` threads, and a piece of the next axis. If all the axes
  // fit, the Cut has length 1. A piece of axis i must be a multiple of `unit(i, most)`.
  template <class AxisAt, class Unit>
  static Cut assign(StridedAxes& axes, int count, int64_t columns, AxisAt axis_at, Unit unit) {
    int next = 0;
    for (; next < count && axis_at(next).count <= columns; ++next) {
      axes.add(axis_at(next));
      columns /= axis_at(next).count;
    }
    if (next == count) return {next, StridedAxis::whole(1, 0, 0), 1};
    const StridedAxis whole = axis_at(next);
    const int64_t piece = even_piece(whole.count, columns, unit(next, columns));
    axes.add(whole.first(piece));
    return {next, whole, piece};
  }

  kernels::TileSide assign_loads(StridedAxes& axes, kernels::Steps& steps) const {
    const int64_t last = span_ - (is_aligned_ ? granule_ : shape_.from_size);
    const StridedAxis granules{divide_up(last, granule_) + 1, granule_, last, 1, 1};
    const auto axis_at = [&](int i) {
      if (i == 0) return granules;
      const int64_t axis = shape_.src_order[span_axes_ + i - 1];
      return StridedAxis::whole(shape_.extents[axis], local_strides_[axis],
                                shape_.src_distance(axis));
    };
    const int count = shape_.src_order.size() - span_axes_ + 1;
    const Cut cut = assign(axes, count, kGroupSize, axis_at, [](int, int64_t) { return 1; });
    const kernels::AxisList columns = axes.end_list();
    for (int i = cut.place + 1; i < count; ++i) axes.add(axis_at(i));
    const StridedAxis pieces = cut.whole.pieces(cut.piece);
    axes.add(pieces);
    const kernels::AxisList rows = axes.end_list();

    const int64_t repeating_threads =
        (pieces.count * cut.piece - cut.whole.count) * (columns.count / cut.piece);
    steps.granules = static_cast<int32_t>(granules.count);
    steps.last_granule = static_cast<int32_t>(last - (granules.count - 2) * granule_);
    steps.last_rows = static_cast<int32_t>(rows.count - rows.count / pieces.count);
    steps.last_piece = static_cast<int32_t>((cut.place == 0 ? steps.last_granule : granule_) -
                                            repeating_threads * granule_);
    return {columns, rows};
  }

  kernels::TileSide assign_stores(StridedAxes& axes) const {
    const auto axis_at = [&](int i) {
      const int64_t axis = shape_.dst_order[i];
      const int64_t local =
          shape_.src_stride(axis) < 0 ? -local_strides_[axis] : local_strides_[axis];
      return StridedAxis::whole(shape_.extents[axis], shape_.dst_stride(axis), local);
    };
    const Cut cut =
        assign(axes, shape_.rank, kGroupSize * shape_.vector, axis_at, [&](int i, int64_t most) {
          return shape_.unit_for(shape_.dst_order[i], most, kWarp * shape_.vector);
        });
    const kernels::AxisList columns = axes.end_list();
    axes.add(cut.whole.pieces(cut.piece));
    for (int i = cut.place + 1; i < shape_.rank; ++i) axes.add(axis_at(i));
    return {columns, axes.end_list()};
  }

  bool write_arguments(Launch& launch) const {
    StridedAxes axes;
    kernels::TiledHeader header{};
    header.tiles = shape_.list_tiles(axes, header.trim);
    header.load = assign_loads(axes, header.steps);
    header.store = assign_stores(axes);
    for (int axis = 0; axis < shape_.rank; ++axis)
      if (shape_.src_stride(axis) < 0)
        header.first_element += (shape_.extents[axis] - 1) * local_strides_[axis];
    const int64_t table_bytes =
        (header.load.rows.count + header.store.rows.count) * 2 * sizeof(int64_t);
    if (std::max(header.load.rows.count, header.store.rows.count) > kernels::kMaxTileRows ||
        table_bytes + tile_bytes_ > kMostLocalBytes)
      return false;

    const bool takes_two =
        shape_.rank >= tuning::kManyTileAxes && header.tiles.count >= 2 * tuning::kFewestTileGroups;
    launch.key = {&kTiled,
                  {shape_.task.dst.dtype, shape_.task.src.dtype},
                  numbers(shape_.vector, granule_, header.trim.run > 0, takes_two)};
    launch.groups = divide_up(header.tiles.count, takes_two ? 2 : 1);
    launch.local_bytes = table_bytes + tile_bytes_;
    axes.write_copy(header, shape_.task, launch);
    launch.src = lowest_source();
    return true;
  }

  const TileShape shape_;
  int64_t granule_ = 0;
  int span_axes_ = 0;
  int64_t span_ = 0;         // in bytes
  bool is_aligned_ = false;  // every span is whole granules
  Dims local_strides_;
  int64_t tile_bytes_ = 0;
};

}  // namespace

bool plan_tiled(const CopyTask& task, Launch& launch) { return TileLayout(task).write(launch); }

}  // namespace isthmus::gpu
