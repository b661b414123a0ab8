#include "backends/gpu/map/program_launch.h"

#include <cstdlib>

#include "core/types/error.h"

namespace isthmus::gpu {
namespace {

using kernels::Pattern;

// With the pointers, this is within the 4 KB that CUDA takes.
constexpr int64_t kMostArgumentBytes = 3584;
static_assert(kMostArgumentBytes <= sizeof(Launch::arguments));
// Most launches need no more, and small arguments launch sooner.
constexpr int64_t kFewAxes = 6;

// Each unrolled copy of a long Expression costs registers and compile time.
int64_t copies_allowed(const Expression& expression) {
  int64_t cost = 0;
  for (const Node& node : expression.nodes)
    if (node.kind == Node::Apply)
      cost += kind(expression.nodes[node.arguments[0]].dtype) == DTypeKind::Complex ? 4 : 1;
  return cost <= 2 ? 32 : cost <= 4 ? 16 : cost <= 16 ? 8 : cost <= 128 ? 4 : 1;
}

}  // namespace

ProgramLaunch::ProgramLaunch(const Dims& shape, const Expression& expression,
                             std::span<const Operand> outputs)
    : vector_axis(shape.size() - 1),
      shape_(shape),
      expression_(expression),
      outputs_(outputs),
      elements_(shape.product()) {
  form.inputs = expression.inputs.size();
  form.outputs = outputs.size();
  form.constants = expression.constants.size();
  if (!is_tiny()) most_copies = copies_allowed(expression);
}

void ProgramLaunch::set_reduction(Reduction reduction) {
  form.reduction = reduction;
  limit_copies_for(reduction);
}

void ProgramLaunch::set_results(std::span<const NodeId> results) {
  for (size_t i = 0; i < results.size(); ++i) form.operands[form.inputs + i].result = results[i];
}

void ProgramLaunch::limit_copies_for(Reduction reduction) {
  const bool is_long = reduction == Reduction::LogSumExp || reduction == Reduction::Hypot;
  if (is_long) most_copies = std::min<int64_t>(most_copies, 4);
}

int64_t ProgramLaunch::longest_vector(int axis) const {
  int64_t size = 1;
  for (int i = 0; i < form.operand_count(); ++i)
    if (operand(i).data && operand(i).strides[axis] != 0 &&
        (i < form.inputs || outputs_limit_vector))
      size = std::max(size, itemsize(operand(i).dtype));
  return std::min(kernels::kVectorBytes / size, most_copies);
}

int64_t ProgramLaunch::items_for(int64_t bytes, int64_t most_items) const {
  int64_t loaded = 0;
  for (const Operand& input : inputs()) {
    // What is broadcast comes from the cache.
    bool streams = input.data != nullptr;
    for (int axis = 0; axis < shape_.size(); ++axis)
      streams &= shape_[axis] == 1 || input.strides[axis] != 0;
    if (streams) loaded += vector * itemsize(input.dtype);
  }
  const int64_t wanted = divide_up(bytes, loaded > 0 ? loaded : kernels::kVectorBytes);
  return std::min({ceil_power(wanted), most_items, most_copies / vector});
}

bool ProgramLaunch::is_aligned(const Operand& operand, int axis) const {
  int64_t bits = element_address(operand);
  for (int other = 0; other < shape_.size(); ++other)
    if (other != axis && shape_[other] > 1) bits |= operand.strides[other];
  return operand.strides[axis] == 1 && bits % vector == 0;
}

// Whether the operand's vectors are aligned wherever the first output's are.
bool ProgramLaunch::keeps_phase(const Operand& operand) const {
  int64_t bits = element_address(operand) - element_address(outputs_[0]);
  for (int axis = 0; axis < shape_.size(); ++axis)
    bits |= operand.strides[axis] - outputs_[0].strides[axis];
  return operand.strides[vector_axis] == 1 && bits % vector == 0;
}

// Whether a microtile's elements fill neighbouring aligned words, column by column, as RGB pixels
// do.
bool ProgramLaunch::is_interleaved(const Operand& operand) const {
  if (row_axis < 0 || starts_early || items != shape_[row_axis] || operand.strides[row_axis] != 1 ||
      operand.strides[vector_axis] != items)
    return false;
  int64_t bits = element_address(operand);
  for (int axis = 0; axis < shape_.size(); ++axis)
    if (axis != row_axis && axis != vector_axis) bits |= operand.strides[axis];
  return bits % vector == 0;
}

Pattern ProgramLaunch::pattern_of(const Operand& operand, bool is_input) const {
  if (!operand.data) return Pattern::Offset;
  if (!is_input && line_axes_from >= 0 && operand.strides[line_axes_from] == 0)
    return Pattern::Same;
  if (vector == 1) return Pattern::Strided;
  if (starts_early ? keeps_phase(operand) : is_aligned(operand, vector_axis))
    return Pattern::Aligned;
  if (!is_input) return Pattern::Strided;
  const int64_t step = operand.strides[vector_axis];
  const int64_t size = itemsize(operand.dtype);
  if (step == 0) return Pattern::Same;
  if (step == 1 && size <= tuning::kLargestShiftedItem && vector * size >= 8)
    return Pattern::Shifted;
  if (is_interleaved(operand)) return Pattern::Interleaved;
  const bool is_square = row_axis >= 0 && items == vector && !starts_early;
  return is_square && is_aligned(operand, row_axis) ? Pattern::Transposed : Pattern::Strided;
}

void ProgramLaunch::launch(GpuQueue& queue, const KernelKey& key, std::span<const std::byte> header,
                           int64_t groups, int64_t local_bytes, const std::byte* workspace) {
  std::array<const void*, Expression::kMaxOperands + 1> pointers;
  size_t pointer_count = 0;
  for (int i = 0; i < form.operand_count(); ++i) {
    form.operands[i].dtype = operand(i).dtype;
    if (form.operands[i].pattern != Pattern::InWindow)
      form.operands[i].pattern = pattern_of(operand(i), i < form.inputs);
    if (operand(i).data) pointers[pointer_count++] = operand(i).data;
    axes_.cover(shape_, operand(i), itemsize(operand(i).dtype));
  }
  if (has_reducer(*key.family))
    pointers[pointer_count++] = workspace ? workspace : outputs_[0].data;

  Launch launch;
  launch.key = key;
  launch.key.wide = axes_.is_wide() || elements_ > kLargestNarrow || key.family == &kMapList;
  launch.groups = groups;
  launch.local_bytes = local_bytes;

  const int64_t index_bytes = launch.key.wide ? 8 : 4;
  const int64_t channels = form.operand_count() + kernels::kExtraChannels;
  const int64_t axes_start =
      std::ssize(header) + 8 * (1 + form.words()) + 2 * channels * index_bytes;
  const int64_t axis_bytes = (3 + channels) * index_bytes;
  const int64_t most_bytes =
      std::min(kMostArgumentBytes, queue.context().argument_bytes_beside(pointer_count));
  form.axes = std::clamp<int64_t>((most_bytes - axes_start) / axis_bytes, 0,
                                  axes_.size() <= kFewAxes ? kFewAxes : kMaxRank);
  if (axes_.size() > form.axes)
    fail(ValueError,
         "{} operands over {} axes are more than a kernel can walk. Make some of them contiguous.",
         form.operand_count(), axes_.size());

  // The fields of kernels::ProgramArguments, in order.
  ArgumentWriter out(launch);
  const auto write_strides = [&](int axis, uint64_t unit) {
    for (int i = 0; i < form.operand_count(); ++i) out.write_index(operand(i).strides[axis] * unit);
    out.write_index(axis == vector_axis ? unit : 0);
    out.write_index(marks.empty() ? 0 : marks[axis] * unit);
  };
  out.write_bytes(header.data(), header.size());
  out.write(shape_[vector_axis]);
  for (const Scalar& constant : expression_.constants) out.write_bytes(constant.bytes(), 16);
  for (const Operand& input : inputs())
    if (!input.data) out.write(input.origin);
  if (form.used_words() == 0) out.write(uint64_t{0});
  write_strides(vector_axis, 1);
  write_strides(std::max(row_axis, 0), 1);
  for (const Cut& cut : axes_.all()) {
    out.write_count(cut.count);
    write_strides(cut.axis, cut.unit);
  }
  out.finish(round_up(axes_start + form.axes * axis_bytes, 8));

  std::array<char, sizeof form + Expression::kMaxNodes * sizeof(Node)> program;
  std::memcpy(program.data(), &form, sizeof form);
  std::memcpy(program.data() + sizeof form, expression_.nodes.data(),
              expression_.nodes.size_bytes());
  launch.key.program = {program.data(), sizeof form + expression_.nodes.size_bytes()};
  Kernel(queue.gpu(), launch.key).launch(queue, launch, std::span(pointers).first(pointer_count));
}

}  // namespace isthmus::gpu
