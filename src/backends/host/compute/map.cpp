#include "backends/host/compute/evaluator.h"
#include "backends/host/execute.h"
#include "backends/host/instruction_set.h"
#include "backends/host/traffic.h"
#include "core/embedder.h"

namespace isthmus::host {
namespace {

// A tile whose buffers should stay in the first-level cache.
constexpr int64_t kSnugBytes = 16 << 10;
constexpr int64_t kRowElements = 64;
// Up to this many moves of an element, one thread is the fastest.
constexpr int64_t kSmallCost = int64_t{1} << 15;
constexpr int64_t kFewRows = 32;

// An argument whose step is 0 is one element for each row.
[[gnu::noinline]] void apply_by_rows(const LoopTable& table, const MapKernel& kernel, int64_t rows,
                                     int64_t length, const Operand& output,
                                     const std::byte* const* starts, const int64_t* pitches) {
  alignas(kLineBytes) std::byte batches[3][MapKernel::kMaxBatch * kLargestItem];
  for (int64_t row = 0; row < rows; ++row) {
    const std::byte* arguments[3] = {};
    for (int i = 0; i < 3 && starts[i]; ++i) {
      arguments[i] = starts[i] + row * pitches[i];
      if (kernel.steps[i] == 0)
        table.fill(batches[i], std::exchange(arguments[i], batches[i]), kernel.sizes[i],
                   kernel.batch, false);
    }
    apply(*table.compute, kernel, length, output.data + row * output.strides[0] * kernel.dst_size,
          arguments[0], arguments[1], arguments[2]);
  }
}

// One operation on constants and a few contiguous rows needs no plan.
bool run_at_once(const LoopTable& table, const MapTask& task) {
  const auto nodes = task.expression.nodes;
  const Node& last = nodes.back();
  const Operand& output = task.outputs[0];
  if (task.shape.size() > 2 || task.outputs.size() != 1 || output.strides.back() != 1 ||
      last.kind != Node::Apply)
    return false;
  const int arity = info(last.operation).arity;
  const int64_t rows = task.shape.size() == 2 ? task.shape[0] : 1;
  const int64_t length = task.shape.back();
  if (rows > kFewRows || length >= kSmallCost) return false;
  MapKernel kernel =
      find_kernel(*table.compute, last.operation, nodes[last.arguments[arity - 1]].dtype);
  if (rows * length * kernel.cost >= kSmallCost) return false;

  const std::byte* starts[3] = {};
  int64_t pitches[3] = {};
  bool is_plain = rows == 1;
  for (int i = 0; i < arity; ++i) {
    const Node& node = nodes[last.arguments[i]];
    if (node.kind == Node::Constant) {
      starts[i] = task.expression.constants[node.arguments[0]].bytes();
      kernel.steps[i] = 0;
      is_plain = false;
      continue;
    }
    if (node.kind != Node::Load) return false;
    const Operand& input = task.expression.inputs[node.arguments[0]];
    if (input.strides.back() == 0)
      kernel.steps[i] = 0;
    else if (input.strides.back() != 1)
      return false;
    is_plain &= kernel.steps[i] != 0;
    starts[i] = input.data;
    pitches[i] = input.strides[0] * kernel.sizes[i];
  }

  if (is_plain)
    apply(*table.compute, kernel, length, output.data, starts[0], starts[1], starts[2]);
  else
    apply_by_rows(table, kernel, rows, length, output, starts, pitches);
  return true;
}

// Whether an operand's shortest step is along another axis than the first output's.
bool crosses(const Operand& operand) {
  const int64_t last = std::abs(operand.strides.back());
  return operand.data && std::ranges::any_of(operand.strides, [&](int64_t s) {
           return s != 0 && std::abs(s) < last;
         });
}

Writes choose_tiles(Tiling& tiling, int64_t widest) {
  const auto& operands = tiling.operands;
  const bool transposes = std::ranges::any_of(operands, crosses);
  const bool has_long_plain_rows =
      operands.size() <= 4 && tiling.shape.back() * widest >= kSnugBytes / 4 &&
      std::ranges::all_of(operands, [](const Operand& operand) {
        return operand.data && (operand.strides.back() == 0 || operand.strides.back() == 1);
      });
  const int64_t budget = (transposes || has_long_plain_rows ? kMaxBlockBytes : kSnugBytes) / widest;
  if (tiling.start(budget)) {
    const Dims in_order = axes_inside_out(tiling.shape.size());
    if (transposes) tiling.grow(in_order, kRowElements);
    for (const Operand& operand : operands)
      if (crosses(operand)) tiling.grow_run(operand);
    tiling.grow(in_order, budget);
    for (const Operand& operand : operands)
      if (crosses(operand)) tiling.grow(axes_by_step(tiling.shape, operand), budget);
  }
  tiling.finish({0, tiling.shape.size()});
  return transposes ? Writes::Scattered : Writes::InOrder;
}

struct Plan {
  Tiling tiling;
  Evaluator evaluator;
  Scratch& scratch = kept<Scratch>();
};

[[gnu::noinline]] void run_by_tiles(const LoopTable& table, const MapTask& task) {
  Plan& plan = kept<Plan>();
  Tiling& tiling = plan.tiling;
  tiling.shape = task.shape;
  tiling.operands.assign(task.expression.inputs.begin(), task.expression.inputs.end());
  tiling.operands.insert(tiling.operands.end(), task.outputs.begin(), task.outputs.end());
  const Writes writes = choose_tiles(tiling, widest_item(task.expression));

  int64_t touched = 0;
  for (const Operand& operand : tiling.operands) touched += bytes_touched(task.shape, operand);
  const Traffic traffic{writes == Writes::Scattered ? is_worth_prefetching(touched)
                                                    : is_worth_prefetching_in_order(touched),
                        is_worth_streaming(touched, writes)};
  plan.scratch.clear();
  plan.evaluator.plan_map(table, tiling, task.expression, task.results, traffic, plan.scratch);

  const int64_t count = task.shape.product();
  const int threads = threads_for(tiling, touched, plan.evaluator.cost());
  plan.scratch.reserve(threads);
  const BlockingScope scope(is_long(count));
  share_out(tiling.tile_count(), threads, [&](int64_t thread, int64_t first, int64_t tiles) {
    Evaluator::Worker worker(plan.evaluator, plan.scratch.of_thread(thread));
    for (TileWalk walk(tiling, first, tiles); !walk.done(); walk.advance()) worker.run(walk);
    if (traffic.streaming) table.fence();
  });
}

}  // namespace

void execute(const MapTask& task) {
  const LoopTable& table = loops();
  if (!run_at_once(table, task)) run_by_tiles(table, task);
}

}  // namespace isthmus::host
