// Choosing between our own two kernels for a matrix product, and sharing out its depth.
#include <algorithm>
#include <bit>
#include <cstdlib>

#include "backends/gpu/dispatch.h"
#include "backends/gpu/execute.h"
#include "backends/gpu/matmul.h"
#include "backends/gpu/selection_families.h"
#include "backends/gpu/selection_tuning.h"

namespace isthmus::gpu {
namespace {

using kernels::Factor;
using kernels::kGroupSize;
using kernels::kProductTileDepth;
using kernels::kProductTileSide;

// Neighbouring threads read this many neighbouring items, where there are as many.
constexpr int64_t kRunItems = 32;

DType sum_type(DType dtype) {
  if (is_half(dtype)) return DType::Float32;
  if (kind(dtype) >= DTypeKind::Float) return dtype;
  return itemsize(dtype) == 8 ? DType::UInt64 : DType::UInt32;
}

Factor make_factor(int64_t lines, int64_t line_stride, int64_t step, int64_t size) {
  return {lines, line_stride * size, step * size,
          static_cast<uint32_t>(divide_up(lines, kProductTileSide)),
          lines == 1 || std::abs(step) <= std::abs(line_stride)};
}

// A Task as both kernels see it.
class Product {
 public:
  explicit Product(const MatmulTask& task)
      : task_(task),
        size_(itemsize(task.dst.dtype)),
        sum_type_(sum_type(task.dst.dtype)),
        results_(task.batch.product() * task.rows * task.columns),
        left_(make_factor(task.rows, row_stride(task.left), column_stride(task.left), size_)),
        right_(
            make_factor(task.columns, column_stride(task.right), row_stride(task.right), size_)) {
    fills_tiles() ? lower_tiled() : lower_thin();
  }

  void run(GpuQueue& queue) const {
    const Kernel kernel(queue.gpu(), launch_.key);
    Claims claims(queue, task_);
    std::byte* dst = stretches_ == 1 ? task_.dst.data
                                     : claims.scratch(stretches_ * results_ * itemsize(sum_type_));
    kernel.launch(queue, launch_, {dst, task_.left.data, task_.right.data});
    if (stretches_ == 1) return;

    const Node load{Node::Load, sum_type_};
    Operand sums{dst, sum_type_, {1, results_}, nullptr};
    execute(queue, ReduceTask{Reduction::Sum,
                              {results_, stretches_},
                              1,
                              {{&load, 1}, {&sums, 1}, {}},
                              {task_.dst.data, task_.dst.dtype, {1, 0}, nullptr}});
  }

 private:
  bool fills_tiles() const {
    const auto padding = [](int64_t length, int64_t unit) {
      return static_cast<double>(round_up(length, unit)) / static_cast<double>(length);
    };
    return padding(task_.rows, kProductTileSide) * padding(task_.columns, kProductTileSide) *
               padding(task_.depth, kProductTileDepth) <=
           tuning::kSparsestTile;
  }

  // `groups` compute all the results, with `lanes` threads along the depth of each.
  kernels::Stretches share_depth(int64_t groups, int64_t lanes) {
    const int64_t wanted = std::min(tuning::kProductThreads / (groups * kGroupSize),
                                    task_.depth / (lanes * tuning::kShortestStretch));
    const int64_t length = round_up(divide_up(task_.depth, std::max<int64_t>(wanted, 1)),
                                    std::max<int64_t>(lanes, kProductTileDepth));
    stretches_ = divide_up(task_.depth, length);
    launch_.groups = stretches_ * groups;
    return {task_.depth, length, results_, static_cast<uint32_t>(groups)};
  }

  kernels::AxisList end_with_batch() {
    for (int axis = task_.batch.size() - 1; axis >= 0; --axis)
      writer_.add(Digit::whole(task_.batch[axis], task_.left.strides[axis] * size_,
                               task_.right.strides[axis] * size_));
    return writer_.end_list();
  }

  template <class Header>
  void finish(const Family& family, const Header& header) {
    const auto cover = [&](const Operand& operand, int64_t rows, int64_t columns) {
      Dims shape = task_.batch;
      shape.push_back(rows);
      shape.push_back(columns);
      writer_.cover(shape, operand);
    };
    cover(task_.left, task_.rows, 1);
    cover(task_.right, 1, task_.columns);
    const DType dtype = task_.dst.dtype;
    launch_.key = {&family, {is_integer(dtype) ? mover(size_) : dtype, sum_type_}};
    writer_.write(header, launch_);
  }

  void lower_tiled() {
    const int64_t tiles = task_.batch.product() * left_.tiles * right_.tiles;
    launch_.local_bytes =
        2 * kProductTileDepth * kernels::product_line_bytes(static_cast<int>(itemsize(sum_type_)));
    finish(kMultiplyTiled,
           kernels::TiledProductHeader{end_with_batch(), share_depth(tiles, 1), left_, right_});
  }

  // Threads that share a result are neighbours if the larger factor lies along the depth.
  void lower_thin() {
    const bool neighbours = (left_.lines >= right_.lines ? left_ : right_).reads_along_depth;
    const int64_t least = neighbours ? kRunItems : 1;
    const int64_t most = kGroupSize / (neighbours ? 1 : std::min(kRunItems, results_));
    const int64_t wanted = std::min(std::clamp(tuning::kProductThreads / results_, least, most),
                                    divide_up(task_.depth, kernels::kItemsPerThread));
    const int lane_bits = std::bit_width(static_cast<uint64_t>(wanted)) - 1;

    writer_.add(Digit::whole(right_.lines, 0, right_.line_stride));
    writer_.add(Digit::whole(left_.lines, left_.line_stride, 0));
    launch_.local_bytes = kernels::group_scratch_bytes(itemsize(sum_type_));
    finish(kMultiplyThin,
           kernels::ThinProductHeader{
               end_with_batch(),
               share_depth(divide_up(results_, kGroupSize >> lane_bits), int64_t{1} << lane_bits),
               left_.step, right_.step, lane_bits, neighbours});
  }

  const MatmulTask& task_;
  int64_t size_;
  DType sum_type_;
  int64_t results_;
  Factor left_, right_;
  int64_t stretches_ = 1;
  ArgumentWriter writer_;
  Launch launch_;
};

}  // namespace

void multiply_by_kernel(GpuQueue& queue, const MatmulTask& task) { Product(task).run(queue); }

}  // namespace isthmus::gpu
