// Choosing how a ScanTask is walked: see kernels/scan.h and kernels/long_scan.h.
#include "backends/gpu/reduce/line_plan.h"
#include "backends/gpu/runtime/execute.h"

namespace isthmus::gpu {
namespace {

// A sector is slow to write in pieces, so the vectors and items are chosen to suit the stores.
void choose_items(ProgramLaunch& launch, LinePlan& plan, const Operand& dst, int64_t value_bytes) {
  const int last = launch.shape().size() - 1;
  if (plan.orientation == kernels::kAcross) {
    const bool is_narrow =
        std::abs(dst.strides[last]) * itemsize(dst.dtype) < tuning::kNarrowestScannedBytes;
    if (is_narrow || dst.strides[last] % launch.vector != 0) launch.vector = 1;
    if (is_narrow) plan.orientation = kernels::kAlong;
  }
  const int64_t length = launch.items_along(last);
  const int64_t most =
      std::max<int64_t>(tuning::kMostScannedBytes / (launch.vector * value_bytes), 1);
  if (plan.orientation == kernels::kAcross) {
    launch.items =
        launch.items_for(tuning::kColumnScanBytesInFlight,
                         std::min({most, tuning::kMostColumnScanItems, ceil_power(length)}));
    return;
  }
  launch.items =
      launch.items_for(tuning::kRowScanBytesInFlight, std::min(most, tuning::kMostItems));
  if (length <= launch.items) launch.items = 1;  // or one lane would have the whole line
}

// Writes, for each part of each line but the last, the total up to its end. `totals` has the Task's
// axes, of which the last counts the parts.
void total_parts(GpuQueue& queue, const ScanTask& task, int64_t parts, int64_t part_length,
                 const Operand& totals) {
  const int kept = task.shape.size();
  Dims shape = task.shape;
  shape.back() = parts - 1;

  std::vector<Operand> inputs(task.expression.inputs.begin(), task.expression.inputs.end());
  for (Operand& input : inputs) {
    input.strides.push_back(input.strides.back());
    input.strides[kept - 1] *= part_length;
  }
  ReduceTask reduction{task.reduction, shape, kept, task.expression, totals};
  reduction.shape.push_back(part_length);
  reduction.expression.inputs = inputs;
  reduction.dst.strides.push_back(0);
  execute(queue, reduction);

  // In place, which the kernel allows: each element is read by the thread that writes it.
  const Node load{Node::Load, totals.dtype};
  Operand input = totals;
  execute(queue, ScanTask{task.reduction, shape, {{&load, 1}, {&input, 1}, {}}, totals});
}

// For a few long lines, each of which has whole groups to itself.
void scan_in_one_pass(GpuQueue& queue, const ScanTask& task, ProgramLaunch& launch,
                      const LinePlan& plan) {
  const int64_t value_bytes = itemsize(task.expression.nodes.back().dtype);
  const int64_t tile_items = launch.items * kernels::kGroupSize;
  const int64_t tiles = divide_up(plan.lines.along.count, tile_items);
  const int64_t lines = plan.lines.kept.count;
  const int64_t lead = std::min(
      tiles, divide_up(tuning::kScanLeadBytes, lines * tile_items * launch.vector * value_bytes));
  const kernels::LongScanHeader header{plan.lines, static_cast<int32_t>(tiles),
                                       static_cast<int32_t>(lead)};
  ScopedUses uses(queue, task);
  const int64_t bytes = lines * kernels::posted_totals(tiles) * divide_up(value_bytes, 4) * 8;
  std::byte* totals = uses.scratch(bytes);
  queue.set_bytes(totals, 0, bytes);
  launch.run(queue, kLongScan, 0, header, lines * (tiles + lead),
             kernels::group_scratch_bytes(std::max<int64_t>(launch.items, 2) * value_bytes),
             totals);
}

}  // namespace

void execute(GpuQueue& queue, const ScanTask& task) {
  const DType dtype = task.expression.nodes.back().dtype;
  const int last = task.shape.size() - 1;
  ProgramLaunch launch(task.shape, task.expression, {&task.dst, 1});
  launch.set_reduction(task.reduction);
  LinePlan plan(launch, last, &task.dst);
  choose_items(launch, plan, task.dst, itemsize(dtype));
  const bool across = plan.orientation == kernels::kAcross;
  plan.list_axes(true);
  plan.share(tuning::kScanSharing);

  const auto [near_bits, span_bits] = plan.lines.team_shape;
  if (plan.lines.parts > 1 && !across && 1 << (span_bits - near_bits) == kernels::kGroupSize &&
      queue.context().starts_groups_in_order())
    return scan_in_one_pass(queue, task, launch, plan);

  kernels::ScanHeader header{plan.lines, 1};
  launch.marks = Dims(task.shape.size());
  for (const int64_t axis : plan.kept_axes) {
    launch.marks[axis] = header.line_count;
    header.line_count *= task.shape[axis];
  }

  ScopedUses uses(queue, task);
  Operand totals{nullptr, dtype, launch.marks, nullptr};
  if (const int64_t parts = plan.lines.parts; parts > 1) {
    totals.data = uses.scratch((parts - 1) * header.line_count * itemsize(dtype));
    totals.strides.back() = header.line_count;
    total_parts(queue, task, parts, plan.lines.items_per_part * (across ? 1 : launch.vector),
                totals);
  }
  const int64_t runs = across ? launch.vector : launch.items;
  launch.run(queue, kScan, plan.orientation, header, plan.groups(),
             kernels::group_scratch_bytes(runs * itemsize(dtype)), totals.data);
}

void running_totals(GpuQueue& queue, std::byte* ends, std::byte* counts, int64_t size) {
  static constexpr std::array kNodes = {Node{Node::Load, DType::UInt32},
                                        Node{Node::Cast, DType::Int64}};
  Operand input{counts, DType::UInt32, {1, 1}, nullptr};
  execute(queue, ScanTask{Reduction::Sum,
                          {1, size},
                          {kNodes, {&input, 1}, {}},
                          {ends, DType::Int64, {1, 1}, nullptr}});
}

}  // namespace isthmus::gpu
