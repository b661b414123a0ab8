#include "ops/program.h"

#include "core/embedder.h"
#include "core/error.h"
#include "ops/axes.h"
#include "ops/copy.h"
#include "ops/overlap.h"
#include "ops/slabs.h"

namespace isthmus {
namespace {

int argument_count(const Node& node) {
  return node.kind == Node::Apply ? info(node.operation).arity : node.kind == Node::Cast;
}

bool has_same_steps(const Layout& a, const Layout& b) {
  for (int axis = 0; axis < a.rank(); ++axis)
    if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  return true;
}

void submit_map(Program& program, Dims shape, Operand output) {
  simplify(shape, program.operands(&output));
  const Expression expression = program.expression();
  const auto last = static_cast<NodeId>(expression.nodes.size() - 1);
  submit(*program.site().queue(), MapTask{std::move(shape), expression, {&output, 1}, {&last, 1}});
}

void submit_interruptible_map(Program& program, const Array& result) {
  const std::span<Operand> inputs = program.expression().inputs;
  const std::vector<Operand> whole(inputs.begin(), inputs.end());
  const int64_t most = kUninterruptedBytes / result.itemsize();
  for_each_slab(result.shape(), most, Cut::LongestAxis, [&](const Slab& slab) {
    embedder.check_interrupt();
    std::ranges::transform(whole, inputs.begin(),
                           [&](const Operand& input) { return slab.of(input); });
    submit_map(program, slab.shape, slab.of(result.operand()));
  });
}

}  // namespace

Program::Program(Formula& formula, Term value, const Dims& shape, const Array* out)
    : shape_(shape),
      nodes_(&formula.arena_),
      inputs_(&formula.arena_),
      arrays_(&formula.arena_),
      constants_(&formula.arena_) {
  for (const Array& array : formula.arrays_)
    if (!is_host_scalar(array)) site_.add(array);
  if (out) site_.add_destination(*out);
  if (!site_.queue() || site_.queue()->device().is_host())
    for (const Array& array : formula.arrays_) site_.add(array);

  constexpr NodeId kUnused = UINT16_MAX;
  std::pmr::vector<NodeId> places(value.id + 1, kUnused, &formula.arena_);
  places[value.id] = 0;
  for (int id = value.id; id >= 0; --id)
    for (int i = 0; places[id] != kUnused && i < argument_count(formula.nodes_[id]); ++i)
      places[formula.nodes_[id].arguments[i]] = 0;

  nodes_.reserve(places.size() + 1);
  inputs_.reserve(formula.arrays_.size() + formula.indices_.size());
  arrays_.reserve(inputs_.capacity());
  for (size_t id = 0; id < places.size(); ++id) {
    if (places[id] == kUnused) continue;
    Node node = formula.nodes_[id];
    for (int i = 0; i < argument_count(node); ++i) node.arguments[i] = places[node.arguments[i]];
    places[id] = static_cast<NodeId>(nodes_.size());
    nodes_.push_back(bind(formula, node));
  }
  if (const Node last = nodes_.back(); last.kind == Node::Load && last.dtype == DType::Bool)
    nodes_.push_back({.kind = Node::Cast, .dtype = DType::Bool, .arguments = {places.back()}});

  if (nodes_.size() > Expression::kMaxNodes || inputs_.size() >= Expression::kMaxOperands ||
      constants_.size() > Expression::kMaxConstants)
    fail(ValueError, "an expression has at most {} steps, {} arrays and {} numbers. Split it.",
         Expression::kMaxNodes, Expression::kMaxOperands, Expression::kMaxConstants);
}

// Points a leaf at this Program's own lists.
Node Program::bind(Formula& formula, Node node) {
  Device& device = site_.queue()->device();
  device.require(node.dtype);
  NodeId& slot = node.arguments[0];
  if (node.kind == Node::Index) {
    const auto& [layout, origin] = formula.indices_[slot];
    arrays_.emplace_back();
    inputs_.push_back(
        {nullptr, DType::Int64, broadcast_layout(layout, shape_).strides, nullptr, origin});
    slot = inputs_.size() - 1;
  } else if (node.kind == Node::Load && &formula.arrays_[slot].device() == &device) {
    Array& array = arrays_.emplace_back(aligned(formula.arrays_[slot]));
    if (array.shape() != shape_) array.layout = broadcast_layout(array.layout, shape_);
    inputs_.push_back(array.operand());
    slot = inputs_.size() - 1;
  } else if (node.kind == Node::Load || node.kind == Node::Constant) {
    constants_.push_back(node.kind == Node::Load ? read_scalar(formula.arrays_[slot])
                                                 : formula.constants_[slot]);
    node.kind = Node::Constant;
    slot = constants_.size() - 1;
  }
  return node;
}

std::pmr::vector<Operand*> Program::operands(Operand* leader) {
  std::pmr::vector<Operand*> operands(inputs_.get_allocator());
  operands.reserve(inputs_.size() + 1);
  if (leader) operands.push_back(leader);
  for (Operand& input : inputs_) operands.push_back(&input);
  return operands;
}

Layout Program::natural_layout() const {
  std::optional<Layout> agreed;
  for (const Array& array : arrays_) {
    if (!array.buffer || array.layout.is_broadcast()) continue;
    Layout layout = dense_layout_like(array.layout, Order::Keep);
    if (agreed && !has_same_steps(*agreed, layout)) return dense_layout(shape_);
    agreed = std::move(layout);
  }
  return agreed ? std::move(*agreed) : dense_layout(shape_);
}

bool Program::reads(const Array& array) const {
  return std::ranges::any_of(
      arrays_, [&](const Array& input) { return input.buffer && overlap(input, array); });
}

void Program::separate_from(const Array& out) {
  for (size_t i = 0; i < arrays_.size(); ++i) {
    Array& input = arrays_[i];
    const bool is_out = input.data == out.data && input.itemsize() == out.itemsize() &&
                        has_same_steps(out.layout, input.layout);
    if (!input.buffer || is_out || !overlap(input, out)) continue;
    input = snapshot(input);
    inputs_[i] = input.operand();
  }
}

Array evaluate(Formula& formula, Term value, const Array* out) {
  const Dims shape = out ? broadcast_shapes(formula.shape(), out->shape()) : formula.shape();
  checked_size(shape, itemsize(value.dtype));
  if (out) check_out(*out, shape, value.dtype);
  Program program(formula, formula.cast(value, out ? out->dtype : value.dtype), shape, out);

  if (out && !is_misaligned_for_device(*out)) {
    if (out->size() == 0) return *out;
    program.separate_from(*out);
    submit_map(program, shape, out->operand());
    return *out;
  }
  Array result = program.site().allocate(program.natural_layout(), out ? out->dtype : value.dtype);
  if (result.nbytes() > kUninterruptedBytes)
    submit_interruptible_map(program, result);
  else if (result.size() > 0)
    submit_map(program, shape, result.operand());
  return deliver(std::move(result), out);
}

}  // namespace isthmus
