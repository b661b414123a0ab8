#include "backends/gpu/map/program_text.h"

#include <cstring>

#include "backends/gpu/runtime/tuning.h"
#include "core/task/float16_step.h"
#include "core/types/format.h"

namespace isthmus::gpu {
namespace {

using kernels::Pattern;

constexpr std::string_view kFunctors =
#include "embedded/functors.inc"
    ;
constexpr std::string_view kProgramArguments =
#include "embedded/program_arguments.inc"
    ;
constexpr std::string_view kProgramParts =
#include "embedded/program.inc"
    ;

const char* pattern_name(Pattern pattern) {
  return std::array{"Aligned", "Shifted", "Transposed", "Interleaved",
                    "Same",    "Strided", "Offset",     "InWindow"}[static_cast<size_t>(pattern)];
}

std::string operand_name(const ProgramForm& form, int operand) {
  return operand < form.inputs ? text("x{}", operand) : text("y{}", operand - form.inputs);
}

bool leads_window(const ProgramForm& form, int operand) {
  return form.operands[operand].pattern == Pattern::InWindow &&
         form.operands[operand].window == operand;
}

bool is_basic_arithmetic(const Node& node) {
  return node.kind == Node::Apply &&
         (node.operation == Operation::Add || node.operation == Operation::Subtract ||
          node.operation == Operation::Multiply);
}

// Two float16s that are widened, combined and rounded again give the same as one step in float16.
// The nodes that this leaves unused cost nothing.
void shorten_float16_arithmetic(std::span<Node> nodes) {
  for (Node& node : nodes) {
    const auto step = as_float16_step(node, nodes, [](NodeId) { return false; });
    if (step && is_basic_arithmetic(*step)) node = *step;
  }
}

}  // namespace

ProgramText::ProgramText(const KernelKey& key)
    : key_(key), nodes_((key.program.size() - sizeof form_) / sizeof(Node)) {
  std::memcpy(&form_, key.program.data(), sizeof form_);
  std::memcpy(nodes_.data(), key.program.data() + sizeof form_, nodes_.size() * sizeof(Node));
  if (!shows_signs()) shorten_float16_arithmetic(nodes_);
}

std::string ProgramText::operands() const {
  std::string members;
  for (int i = 0; i < form_.operand_count(); ++i) {
    const ProgramForm::OperandForm& operand = form_.operands[i];
    members +=
        text("  {}<{}, Pattern::{}, {}, {}, {}> {};\n", i < form_.inputs ? "Reader" : "Writer",
             type_name(operand.dtype), pattern_name(operand.pattern), i, key_.numbers[0],
             key_.numbers[1], operand_name(form_, i));
    if (!leads_window(form_, i)) continue;
    int below = 0;
    int left = 0;
    int right = 0;
    for (const ProgramForm::OperandForm& other : std::span(form_.operands).first(form_.inputs)) {
      if (other.pattern != Pattern::InWindow || other.window != i) continue;
      below = std::max<int>(below, other.row);
      left = std::max(left, -other.column);
      right = std::max<int>(right, other.column);
    }
    members += text("  Window<{}, {}, {}, {}, {}, {}, {}> w{};\n", type_name(operand.dtype), i,
                    key_.numbers[0], key_.numbers[1], below, left, right, i);
  }
  return members;
}

std::string ProgramText::fetches(const std::vector<bool>& inputs, std::string_view items) const {
  std::string code;
  std::string opening;
  for (int i = 0, windows = 0; i < form_.inputs; ++i) {
    const ProgramForm::OperandForm& input = form_.operands[i];
    if (leads_window(form_, i))
      code += text("    w{}.fetch(x{}.data, arguments.header.reaches[{}], arguments, points);\n", i,
                   i, windows++);
    if (input.pattern == Pattern::InWindow) {
      opening += text("    w{}.read<{}, {}>(x{}.values);\n", int{input.window}, int{input.row},
                      int{input.column}, i);
    } else if (inputs[i]) {
      code += text("    x{}.fetch{}(arguments, points);\n", i, items);
      opening += text("    x{}.open{}();\n", i, items);
    }
  }
  code += opening;
  return code;
}

// Whether the sign of a NaN can decide a result.
bool ProgramText::shows_signs() const {
  return std::ranges::any_of(nodes_, [](const Node& node) {
    return node.kind == Node::Apply &&
           (node.operation == Operation::SignBit || node.operation == Operation::CopySign);
  });
}

std::vector<bool> ProgramText::quick_divisions() const {
  std::vector<bool> is_quick(nodes_.size());
  int64_t bytes = 0;
  for (int i = 0; i < form_.operand_count(); ++i)
    if (form_.operands[i].pattern != Pattern::Same) bytes += itemsize(form_.operands[i].dtype);
  if (key_.numbers[0] == 1 || bytes > tuning::kQuickDivisionBytes) return is_quick;

  std::vector<bool> is_same(nodes_.size());
  for (size_t id = 0; id < nodes_.size(); ++id) {
    const Node& node = nodes_[id];
    is_same[id] =
        node.kind == Node::Load || node.kind == Node::Index
            ? form_.operands[node.arguments[0]].pattern == Pattern::Same
            : node.kind == Node::Reduce ||
                  std::ranges::all_of(node.sources(), [&](NodeId i) { return is_same[i]; });
    is_quick[id] = node.kind == Node::Apply && node.operation == Operation::Divide &&
                   node.dtype == DType::Float32 && !is_same[id] && is_same[node.arguments[1]];
  }
  return is_quick;
}

std::string division_members(const std::vector<bool>& is_quick) {
  return text("  static constexpr bool kDividesQuickly = {};\n  QuickDivision division;\n",
              std::ranges::count(is_quick, true) > 0);
}

std::string ProgramText::value_of(NodeId id, bool is_quick) const {
  const Node& node = nodes_[id];
  const NodeId first = node.arguments[0];
  if (is_quick) return text("division.divide<kQuick>(n{}, n{})", first, node.arguments[1]);
  switch (node.kind) {
    case Node::Load:
    case Node::Index: return text("math::unchanged(x{}.values[item].at[element])", first);
    case Node::Constant:
      return text("unpack<{}>(arguments.words[{}], arguments.words[{}])", type_name(node.dtype),
                  2 * first, 2 * first + 1);
    case Node::Cast:
      return text("{}<{}, {}>(n{})", shows_signs() ? "convert" : "convert_number",
                  type_name(node.dtype), type_name(nodes_[first].dtype), first);
    case Node::Reduce: return text("r{}", id);
    case Node::Apply: break;
  }
  const char* functor = info(node.operation).functor;
  if (node.dtype == DType::Float16 && is_basic_arithmetic(node))
    return text("in_float16<{}>(n{}, n{})", functor, first, node.arguments[1]);
  std::string call = text("{}()(", functor);
  for (int i = 0; i < info(node.operation).arity; ++i)
    call += text(i == 0 ? "n{}" : ", n{}", node.arguments[i]);
  return call + ")";
}

std::string ProgramText::results() const {
  std::string code;
  for (int i = 0; i < form_.outputs; ++i)
    code += text("    y{}.values[item].at[element] = n{};\n", i,
                 form_.operands[form_.inputs + i].result);
  return code;
}

std::string ProgramText::reducer(Reduction reduction, DType dtype) const {
  const char* type = type_name(dtype);
  if (reduction == Reduction::Sum && key_.family != &kScan && key_.family != &kLongScan &&
      !is_integer(dtype))
    return text("CompensatedSum<{}, {}>", type, type_name(real_part(dtype)));
  if (finds_place(reduction))
    return text("Extreme<{}, {}, {}, {}>", type, index_type(), reduction == Reduction::ArgMaximum,
                !form_.is_reordered);
  if (info(reduction).typing == Typing::Spread)
    return text("Moments<{}, {}>", type, reduction == Reduction::Deviation);
  return text("Fold<{}, {}>", type, info(reduction).functor);
}

std::string ProgramText::source(std::string_view definition, std::string_view statements,
                                bool has_workspace) const {
  std::string setup = "Program program;\n";
  int pointers = 0;
  for (int i = 0, word = 2 * form_.constants; i < form_.operand_count(); ++i)
    setup +=
        form_.operands[i].pattern == Pattern::Offset
            ? text("  program.{}.origin = arguments.words[{}];\n", operand_name(form_, i), word++)
            : text("  program.{}.data = p{};\n", operand_name(form_, i), pointers++);
  if (has_workspace) setup += text("  program.workspace = p{};\n", pointers++);

  std::string source;
  for (const std::string_view part : {kFunctors, kProgramArguments, kProgramParts}) source += part;
  for (const std::string_view header : key_.family->headers) source += header;
  source += definition;
  return source + entry_point(text("ProgramArguments<{}, {}, {}, {}, {}>", key_.family->arguments,
                                   index_type(), form_.operand_count(), form_.words(), form_.axes),
                              pointers, setup.append(statements));
}

}  // namespace isthmus::gpu
