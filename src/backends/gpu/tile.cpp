#include "backends/gpu/tile.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "backends/gpu/tuning.h"

namespace isthmus::gpu {
namespace {

using kernels::kGroupSize;

constexpr int64_t kSectorBytes = 32;  // the unit in which caches read and write
constexpr int64_t kBankBytes = 4;     // local memory is dealt out to banks by words
constexpr int64_t kWarp = 32;
constexpr int64_t kMostLocalBytes = 48 << 10;
// Items narrower than a word are read with the gaps between them, up to this step.
constexpr int64_t kLargestReadStep = 4;

int64_t round_up(int64_t value, int64_t unit) { return divide_up(value, unit) * unit; }

// The size of equal pieces, each a multiple of `unit` and at most `most`, that cover `length` with
// the least overlap.
int64_t even_piece(int64_t length, int64_t most, int64_t unit) {
  if (most >= length) return length;
  return round_up(divide_up(length, divide_up(length, most / unit * unit)), unit);
}

class TilePlanner {
 public:
  explicit TilePlanner(const CopyTask& task)
      : task_(task),
        rank_(task.shape.size()),
        to_size_(itemsize(task.dst.dtype)),
        from_size_(itemsize(task.src.dtype)),
        extents_(rank_, 1) {
    for (int axis = rank_ - 1; axis >= 0; --axis) {
      dst_order_.push_back(axis);
      if (task.src.strides[axis] != 0) src_order_.push_back(axis);
    }
    std::ranges::sort(src_order_, {}, [&](int64_t axis) { return src_distance(axis); });
    choose_vector();
    choose_extents();
  }

  bool write(Launch& launch) {
    const int64_t wanted = from_size_ < 4 ? tuning::kNarrowGranuleBytes : tuning::kGranuleBytes;
    for (const int64_t granule : {wanted, kBankBytes})
      if (granule > from_size_ && lay_out(granule) && write_arguments(launch)) return true;
    return lay_out(from_size_) && write_arguments(launch);
  }

 private:
  int64_t dst_stride(int64_t axis) const { return task_.dst.strides[axis] * to_size_; }
  int64_t src_stride(int64_t axis) const { return task_.src.strides[axis] * from_size_; }
  int64_t src_distance(int64_t axis) const { return std::abs(src_stride(axis)); }

  // Stores can be vectors if a few short axes and a part of the next make up each one, and all the
  // axes outside those keep the alignment.
  void choose_vector() {
    const int64_t vector = std::min(to_size_ < 4 ? tuning::kNarrowTileVector : tuning::kTileVector,
                                    kernels::kVectorBytes / to_size_);
    if (reinterpret_cast<std::uintptr_t>(task_.dst.data) % (vector * to_size_) != 0) return;
    int64_t inside = 1;
    for (int axis = rank_ - 1; axis >= 0 && inside <= 16; inside *= task_.shape[axis--]) {
      if (task_.dst.strides[axis] != inside) return;
      const auto keeps_alignment = [&](int64_t stride) { return stride % vector == 0; };
      if (!keeps_alignment(inside * task_.shape[axis]) ||
          !std::all_of(&task_.dst.strides.begin()[0], &task_.dst.strides.begin()[axis],
                       keeps_alignment))
        continue;
      vector_ = vector;
      vector_axis_ = axis;
      vector_unit_ = vector / std::gcd(vector, inside);
      std::copy(task_.shape.begin() + axis, task_.shape.end(), extents_.begin() + axis);
      extents_[axis] = vector_unit_;
      return;
    }
  }

  // What a piece of the axis should be a multiple of: whole vectors always, and `elements` of the
  // destination if that rounds it by little.
  int64_t unit_for(int64_t axis, int64_t most, int64_t elements) const {
    if (axis != vector_axis_) return 1;
    const int64_t coarse = elements / std::gcd(elements, task_.dst.strides[axis]);
    return most >= 2 * coarse ? std::max(coarse, vector_unit_) : vector_unit_;
  }

  struct Run {
    int64_t elements = 1;
    int64_t open_axis = -1;  // the one that would lengthen it
  };

  Run run_along(const Dims& order) const {
    Run run;
    for (const int64_t axis : order) {
      run.elements *= extents_[axis];
      if (extents_[axis] == task_.shape[axis]) continue;
      run.open_axis = axis;
      break;
    }
    return run;
  }

  bool grow(int64_t axis, int64_t most_elements) {
    if (axis < 0) return false;
    const int64_t now = extents_[axis];
    const int64_t length = task_.shape[axis];
    const int64_t others = volume_ / now;
    const int64_t most = std::min(most_elements / others, length <= 3 * now ? length : 2 * now);
    if (most <= now) return false;
    const int64_t next = even_piece(length, most, unit_for(axis, most, kSectorBytes / to_size_));
    if (next <= now) return false;
    extents_[axis] = next;
    volume_ = others * next;
    return true;
  }

  // Memory is fastest in long runs, so the side whose runs are shorter grows next.
  void choose_extents() {
    const int64_t step = src_order_.empty() ? 1 : src_distance(src_order_[0]) / from_size_;
    const int64_t read_size = from_size_ * (step <= kLargestReadStep ? step : 1);
    const int64_t kept_size = from_size_ < kBankBytes ? read_size : from_size_;
    const int64_t most =
        std::min(tuning::kTileSourceBytes / kept_size, tuning::kTileDestinationBytes / to_size_);
    volume_ = std::reduce(extents_.begin(), extents_.end(), int64_t{1}, std::multiplies<>());
    for (bool grew = true; grew;) {
      Run first = run_along(dst_order_);
      Run second = run_along(src_order_);
      if (second.elements * read_size < first.elements * to_size_) std::swap(first, second);
      grew = grow(first.open_axis, most) || grow(second.open_axis, most);
    }
  }

  // The distance in the tile between rows of `bytes`. It equals the source's modulo the granule,
  // leaves room for the granules that stick out, and spreads a column over the banks.
  int64_t pitch_for(int64_t bytes, int64_t source_distance) const {
    int64_t pitch = bytes + (is_aligned_ ? 0 : granule_ - from_size_);
    pitch += ((source_distance - pitch) % granule_ + granule_) % granule_;
    const int64_t unit = std::max(granule_, kBankBytes);
    if (pitch < 4 * unit) return pitch;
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
    local_strides_ = Dims(rank_);
    const int64_t largest_gap =
        granule > from_size_ && from_size_ < kBankBytes ? (kLargestReadStep - 1) * from_size_ : 0;
    span_ = from_size_;
    for (span_axes_ = 0; span_axes_ < src_order_.size(); ++span_axes_) {
      const int64_t axis = src_order_[span_axes_];
      const int64_t distance = src_distance(axis);
      // A row in the span cannot be padded against bank conflicts.
      const int64_t unit = std::max(granule, kBankBytes);
      const bool needs_padding = distance >= 16 * unit || distance % (4 * unit) == 0;
      if (distance > span_ + largest_gap || (span_axes_ > 0 && needs_padding)) break;
      local_strides_[axis] = distance;
      span_ += (extents_[axis] - 1) * distance;
    }
    if (granule > from_size_ && span_ < 4 * granule) return false;

    int64_t address_bits = reinterpret_cast<std::intptr_t>(lowest_source()) | span_;
    for (int i = 0; i < src_order_.size(); ++i) {
      const int64_t axis = src_order_[i];
      if (i >= span_axes_)
        address_bits |= src_stride(axis);
      else if (extents_[axis] < task_.shape[axis])
        address_bits |=
            (extents_[axis] * src_stride(axis)) | (task_.shape[axis] * src_stride(axis));
    }
    is_aligned_ = address_bits % granule == 0;

    tile_bytes_ = span_;
    for (int i = span_axes_; i < src_order_.size(); ++i) {
      const int64_t axis = src_order_[i];
      if (extents_[axis] == 1) continue;
      local_strides_[axis] = pitch_for(tile_bytes_, src_distance(axis));
      tile_bytes_ += (extents_[axis] - 1) * local_strides_[axis];
    }
    tile_bytes_ += 2 * granule;
    return true;
  }

  // Of the first tile.
  const std::byte* lowest_source() const {
    const std::byte* lowest = task_.src.data;
    for (int axis = 0; axis < rank_; ++axis)
      lowest += (extents_[axis] - 1) * std::min<int64_t>(src_stride(axis), 0);
    return lowest;
  }

  // Gives the first digits to the threads, cutting one if need be, and leaves the rest as rows.
  // `unit(i, most)` is what a piece of digit i must be a multiple of.
  template <class DigitAt, class Unit>
  static kernels::TileSide deal(ArgumentWriter& writer, int count, int64_t columns,
                                DigitAt digit_at, Unit unit) {
    int next = 0;
    for (; next < count && digit_at(next).count <= columns; ++next) {
      writer.add(digit_at(next));
      columns /= digit_at(next).count;
    }
    kernels::TileSide side{};
    if (next < count) {
      const Digit cut = digit_at(next);
      const int64_t piece = even_piece(cut.count, columns, unit(next, columns));
      writer.add(cut.first(piece));
      side.columns = writer.end_list();
      writer.add(cut.pieces(piece));
      while (++next < count) writer.add(digit_at(next));
    } else {
      side.columns = writer.end_list();
    }
    side.rows = writer.end_list();
    return side;
  }

  kernels::TileSide deal_loads(ArgumentWriter& writer) const {
    const int64_t last = span_ - (is_aligned_ ? granule_ : from_size_);
    const auto digit_at = [&](int i) {
      if (i == 0) return Digit{divide_up(last, granule_) + 1, granule_, last, 1, 1};
      const int64_t axis = src_order_[span_axes_ + i - 1];
      return Digit::whole(extents_[axis], local_strides_[axis], src_distance(axis));
    };
    return deal(writer, src_order_.size() - span_axes_ + 1, kGroupSize, digit_at,
                [](int, int64_t) { return 1; });
  }

  kernels::TileSide deal_stores(ArgumentWriter& writer) const {
    const auto digit_at = [&](int i) {
      const int64_t axis = dst_order_[i];
      const int64_t local = src_stride(axis) < 0 ? -local_strides_[axis] : local_strides_[axis];
      return Digit::whole(extents_[axis], dst_stride(axis), local);
    };
    return deal(writer, rank_, kGroupSize * vector_, digit_at, [&](int i, int64_t most) {
      return unit_for(dst_order_[i], most, kWarp * vector_);
    });
  }

  // Tiles that share sectors should run close in time, so the cut axes come first, and of those
  // the one with fewer tiles.
  kernels::AxisList list_tiles(ArgumentWriter& writer) const {
    const auto tiles_along = [&](int64_t axis) {
      return Digit::whole(task_.shape[axis], dst_stride(axis), src_stride(axis))
          .pieces(extents_[axis]);
    };
    int64_t first = run_along(dst_order_).open_axis;
    int64_t second = run_along(src_order_).open_axis;
    if (first >= 0 && second >= 0 && tiles_along(second).count < tiles_along(first).count)
      std::swap(first, second);
    if (first >= 0) writer.add(tiles_along(first));
    if (second >= 0 && second != first) writer.add(tiles_along(second));
    for (const int64_t axis : dst_order_)
      if (axis != first && axis != second) writer.add(tiles_along(axis));
    return writer.end_list();
  }

  bool write_arguments(Launch& launch) const {
    ArgumentWriter writer;
    kernels::TiledHeader header{list_tiles(writer), deal_loads(writer), deal_stores(writer)};
    for (int axis = 0; axis < rank_; ++axis)
      if (src_stride(axis) < 0) header.first_element += (extents_[axis] - 1) * local_strides_[axis];
    const int64_t table_bytes =
        (header.load.rows.count + header.store.rows.count) * 2 * sizeof(int64_t);
    if (std::max(header.load.rows.count, header.store.rows.count) > kernels::kMaxTileRows ||
        table_bytes + tile_bytes_ > kMostLocalBytes)
      return false;

    launch.key = {Family::Tiled, task_.dst.dtype, task_.src.dtype};
    launch.key.vector = vector_;
    launch.key.granule = granule_;
    launch.groups = header.tiles.count;
    launch.local_bytes = table_bytes + tile_bytes_;
    launch.dst = task_.dst.data;
    launch.src = lowest_source();
    writer.cover(task_.shape, task_.dst);
    writer.cover(task_.shape, task_.src);
    writer.write(header, launch);
    return true;
  }

  const CopyTask& task_;
  const int rank_;
  const int64_t to_size_;
  const int64_t from_size_;
  Dims dst_order_;  // axes, the nearest first
  Dims src_order_;  // the same, without the broadcast ones

  Dims extents_;
  int64_t volume_ = 1;
  int64_t vector_ = 1;
  int64_t vector_axis_ = -1;  // the outermost axis that a vector spans
  int64_t vector_unit_ = 1;   // its extent is a multiple of this

  int64_t granule_ = 0;
  int span_axes_ = 0;
  int64_t span_ = 0;         // in bytes
  bool is_aligned_ = false;  // every span is whole granules
  Dims local_strides_;
  int64_t tile_bytes_ = 0;
};

}  // namespace

bool lower_tiled(const CopyTask& task, Launch& launch) { return TilePlanner(task).write(launch); }

}  // namespace isthmus::gpu
