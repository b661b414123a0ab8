#include "graph/map_list.h"

#include <cstring>

#include "graph/submit.h"
#include "graph/views/overlap.h"

namespace isthmus {
namespace {

// Of a member's inputs, or its outputs. More take longer than a launch, and have faster kernels.
constexpr int64_t kMostMemberBytes = 4 << 20;

struct CopyAsMap {
  CopyAsMap(const Operand& dst, const Operand& src)
      : nodes{{{Node::Load, src.dtype}, {Node::Cast, dst.dtype}}},
        result(dst.dtype != src.dtype),
        input(&src) {}
  Expression expression() const { return {std::span(nodes).first(result + 1), {input, 1}}; }

  std::array<Node, 2> nodes;
  NodeId result;
  const Operand* input;
};

int64_t bytes_of(int64_t size, const Operand& operand) {
  return (operand.strides[0] == 0 ? 1 : size) * itemsize(operand.dtype);
}

}  // namespace

bool MapList::is_allowed() { return !Recording::current() && !FloatErrorWatch::current(); }

bool MapList::takes(int64_t size, std::span<const Operand> operands) const {
  int64_t bytes = 0;
  for (const Operand& operand : operands) {
    Buffer* buffer = operand.buffer;
    // A failed check of one member would spoil the results of all.
    if (!buffer || &buffer->device() != &queue_->device() || buffer->is_host_accessible() ||
        buffer->uses().has_checks() || kind(operand.dtype) == DTypeKind::Opaque ||
        (operand.strides[0] != 0 && operand.strides[0] != 1) ||
        (reinterpret_cast<uintptr_t>(operand.data) & (itemsize(operand.dtype) - 1)) != 0)
      return false;
    bytes += bytes_of(size, operand);
  }
  return bytes <= kMostMemberBytes;
}

bool MapList::matches(const Expression& expression, std::span<const Operand> outputs,
                      std::span<const NodeId> results) const {
  const auto has_same_bits = [](const Scalar& a, const Scalar& b) {
    return a.dtype() == b.dtype() && std::memcmp(a.bytes(), b.bytes(), itemsize(a.dtype())) == 0;
  };
  const auto is_alike = [](const Operand& a, const Operand& b) {
    return a.dtype == b.dtype && a.strides[0] == b.strides[0];
  };
  const size_t count = expression.inputs.size();
  return std::ranges::equal(expression.nodes, nodes_) && std::ranges::equal(results, results_) &&
         std::ranges::equal(expression.constants, constants_, has_same_bits) &&
         count * columns_.size() == inputs_.size() &&
         std::ranges::equal(expression.inputs, std::span(inputs_).first(count), is_alike) &&
         std::ranges::equal(outputs, std::span(outputs_).first(outputs.size()), is_alike) &&
         (1 + count + results.size()) * (columns_.size() + 1) <= MapListTask::kMostWords;
}

void MapList::add(int64_t columns, const Expression& expression, std::span<const Operand> outputs,
                  std::span<const NodeId> results) {
  if (!is_empty() && !matches(expression, outputs, results)) flush();
  if (is_empty()) {
    nodes_.assign(expression.nodes.begin(), expression.nodes.end());
    constants_.assign(expression.constants.begin(), expression.constants.end());
    results_.assign(results.begin(), results.end());
    serves_all_sizes_ = expression.serves_all_sizes;
  }
  inputs_.insert(inputs_.end(), expression.inputs.begin(), expression.inputs.end());
  outputs_.insert(outputs_.end(), outputs.begin(), outputs.end());
  columns_.push_back(columns);
}

bool MapList::try_add_map(int64_t size, const Expression& expression,
                          std::span<const Operand> outputs, std::span<const NodeId> results) {
  if (expression.constants.size() > MapListTask::kMostConstants ||
      !takes(size, expression.inputs) || !takes(size, outputs))
    return false;
  const auto meets = [&](const ByteRanges& ranges, std::span<const Operand> operands) {
    return std::ranges::any_of(operands, [&](const Operand& each) {
      return ranges.meets(each.data, bytes_of(size, each));
    });
  };
  if (meets(written_, expression.inputs) || meets(written_, outputs) || meets(read_, outputs))
    flush();
  add(size, expression, outputs, results);
  for (const Operand& input : expression.inputs) read_.add(input.data, bytes_of(size, input));
  for (const Operand& output : outputs) written_.add(output.data, bytes_of(size, output));
  return true;
}

bool MapList::try_add(const Task& task) {
  if (const auto* map = get_if<MapTask>(&task); map && map->shape.size() == 1 && !map->function)
    if (try_add_map(map->shape[0], map->expression, map->outputs, map->results)) return true;
  if (const auto* copy = get_if<CopyTask>(&task); copy && copy->shape.size() == 1) {
    const CopyAsMap as_map(copy->dst, copy->src);
    if (try_add_map(copy->shape[0], as_map.expression(), {&copy->dst, 1}, {&as_map.result, 1}))
      return true;
  }
  flush();
  return false;
}

bool MapList::try_add_copy(const Array& dst, const Array& src) {
  if (dst.queue != queue_ || overlap(dst, src)) return flush(), false;
  Task task = CopyTask{dst.shape(), dst.operand(), src.operand()};
  simplify(std::get<CopyTask>(task));
  return try_add(task);
}

bool MapList::try_add_part(const Array& dst, int64_t offset, const Array& src, int64_t rows,
                           int64_t pitch) {
  const std::array both{
      Operand{dst.data + offset * dst.itemsize(), dst.dtype, {1}, dst.buffer.get()},
      Operand{src.data, src.dtype, {1}, src.buffer.get()}};
  const int64_t size = src.size();
  if (size == 0 || !src.layout.is_c_contiguous() || !takes(size, both)) return false;
  const CopyAsMap as_map(both[0], both[1]);
  rows_ = rows;
  pitch_ = pitch;
  add(size / rows, as_map.expression(), std::span(both).first(1), {&as_map.result, 1});
  return true;
}

void MapList::submit_member(size_t member) {
  const size_t count = inputs_.size() / columns_.size();
  const auto inputs = std::span(inputs_).subspan(member * count, count);
  const auto outputs = std::span(outputs_).subspan(member * results_.size(), results_.size());
  const int64_t columns = columns_[member];
  if (count != 1 || outputs.size() != 1 ||
      !std::ranges::equal(nodes_, CopyAsMap(outputs[0], inputs[0]).expression().nodes))
    return submit(
        *queue_,
        MapTask{{columns}, {nodes_, inputs, constants_, serves_all_sizes_}, outputs, results_});
  CopyTask copy{{rows_, columns}, outputs[0], inputs[0]};
  copy.dst.strides = {pitch_, 1};
  copy.src.strides = {columns, inputs[0].strides[0]};
  simplify(copy);
  submit(*queue_, std::move(copy));
}

void MapList::flush() {
  if (columns_.size() >= kFewestMembers)
    submit(*queue_,
           MapListTask{columns_, rows_, pitch_, nodes_, constants_, results_, inputs_, outputs_});
  else
    for (size_t member = 0; member < columns_.size(); ++member) submit_member(member);
  columns_.clear();
  inputs_.clear();
  outputs_.clear();
  read_.clear();
  written_.clear();
  held_.clear();
}

}  // namespace isthmus
