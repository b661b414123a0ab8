#include "graph/formula.h"

#include "core/types/error.h"
#include "graph/copy.h"
#include "graph/float_errors.h"
#include "graph/views/axes.h"

namespace isthmus {
namespace {

// A comparison's answer when its operands are known to differ.
bool answer(Operation comparison, bool left_is_less) {
  using enum Operation;
  if (comparison == Equal || comparison == NotEqual) return comparison == NotEqual;
  return (comparison == Less || comparison == LessEqual) == left_is_less;
}

}  // namespace

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the room is only storage
Formula::Formula() {
  nodes_.reserve(32);
  arrays_.reserve(6);
  constants_.reserve(8);
  shapes_.reserve(4);
  shapes_.emplace_back();
}

Term Formula::append(Node node) {
  if (nodes_.size() == UINT16_MAX)
    fail(ValueError, "an expression has at most {} steps.", UINT16_MAX);
  nodes_.push_back(node);
  return {static_cast<NodeId>(nodes_.size() - 1), node.dtype};
}

// What is written twice is computed once. An equal node could only follow the sources.
Term Formula::add(Node node) {
  const auto found =
      std::find(nodes_.begin() + std::ranges::max(node.sources()), nodes_.end(), node);
  return found == nodes_.end() ? append(node)
                               : Term{static_cast<NodeId>(found - nodes_.begin()), node.dtype};
}

Term Formula::with_shape(Term term, const Dims& shape) {
  const auto found = std::ranges::find(shapes_, shape);
  if (found - shapes_.begin() == UINT16_MAX)
    fail(ValueError, "an expression has at most {} shapes.", UINT16_MAX);
  term.shape = found - shapes_.begin();
  if (found == shapes_.end()) shapes_.push_back(shape);
  return term;
}

Term Formula::operand(const Value& value) {
  if (!value.array) {
    const NodeId id = constant(value.number.value, value.number.label).id;
    return {id, value.number.natural_type(), true, value.number.is_huge};
  }
  const Array& array = *value.array;
  for (size_t id = 0; id < nodes_.size(); ++id)
    if (const Array* known = loaded(id); known && is_same_view(*known, array))
      return with_shape({static_cast<NodeId>(id), array.dtype}, array.shape());
  const Term term = append({.kind = Node::Load,
                            .dtype = array.dtype,
                            .arguments = {static_cast<NodeId>(arrays_.size())}});
  return with_shape(term, arrays_.emplace_back(array).shape());
}

void Formula::replace(NodeId id, const Array& values) {
  nodes_[id] = {.kind = Node::Load,
                .dtype = values.dtype,
                .arguments = {static_cast<NodeId>(arrays_.size())}};
  arrays_.push_back(values);
}

Term Formula::constant(const Scalar& value, uint16_t label) {
  constants_.push_back(value);
  return append({.kind = Node::Constant,
                 .dtype = value.dtype(),
                 .arguments = {static_cast<NodeId>(constants_.size() - 1), 0, label}});
}

Term Formula::index(const Layout& layout, int64_t origin) {
  indices_.push_back({layout, origin});
  return with_shape(append({.kind = Node::Index,
                            .dtype = DType::Int64,
                            .arguments = {static_cast<NodeId>(indices_.size() - 1)}}),
                    layout.shape);
}

Term Formula::reduce_lines(Term value, Reduction reduction, double divisor) {
  const DType real = real_part(value.dtype) == DType::Float64 ? DType::Float64 : DType::Float32;
  constants_.push_back(Scalar(divisor).cast(real));
  Term result = append({.kind = Node::Reduce,
                        .dtype = value.dtype,
                        .arguments = {value.id, static_cast<NodeId>(constants_.size() - 1),
                                      static_cast<NodeId>(reduction)}});
  result.shape = value.shape;
  return result;
}

Layout Formula::natural_layout(Term term, const Dims& shape) {
  if (std::ranges::all_of(arrays_, &Layout::is_c_contiguous, &Array::layout))
    return dense_layout(shape);
  std::optional<Layout> agreed;
  bool differ = false;
  walk({&term, 1}, [&](NodeId id) {
    if (!loaded(id)) return;
    const Layout full = broadcast_layout(loaded(id)->layout, shape);
    if (full.is_broadcast()) return;
    Layout layout = dense_layout_like(full, Order::Keep);
    differ |= agreed && !has_same_steps(*agreed, layout);
    agreed = std::move(layout);
  });
  return agreed && !differ ? std::move(*agreed) : dense_layout(shape);
}

bool Formula::is_short(int64_t more_operands) const {
  return nodes_.size() < Expression::kMaxNodes / 2 &&
         std::ssize(arrays_) + std::ssize(indices_) + more_operands <= Expression::kMaxOperands &&
         constants_.size() + arrays_.size() <= Expression::kMaxConstants;
}

Number Formula::number(Term weak) {
  if (const uint16_t label = nodes_[weak.id].arguments[2]) inspected_.push_back(label);
  return number_to_cast(weak);
}

Number Formula::number_to_cast(Term weak) const {
  return {constants_[nodes_[weak.id].arguments[0]], weak.is_huge};
}

// The node names the constant that it came from. Sharing by value would make a kernel depend on it.
Term Formula::cast_constant(Term term, DType dtype) {
  const auto origin = static_cast<NodeId>(term.id + 1);
  for (size_t id = origin; id < nodes_.size(); ++id)
    if (const Node& node = nodes_[id];
        node.kind == Node::Constant && node.arguments[1] == origin && node.dtype == dtype)
      return {static_cast<NodeId>(id), dtype};
  const Number given = number_to_cast(term);
  const Term result = constant(term.is_weak ? given.as(dtype) : given.value.cast(dtype));
  nodes_.back().arguments[1] = origin;
  return result;
}

Term Formula::cast(Term term, DType dtype) {
  if (!term.is_weak && term.dtype == dtype) return term;
  if (!term.is_weak) check_cast(term.dtype, dtype, Casting::Unsafe);
  Term result = nodes_[term.id].kind == Node::Constant
                    ? cast_constant(term, dtype)
                    : add({.kind = Node::Cast, .dtype = dtype, .arguments = {term.id}});
  result.shape = term.shape;
  return result;
}

DType Formula::common_type(std::span<const Term> terms) const {
  CommonType common;
  for (const Term term : terms) {
    if (term.is_weak)
      common.add(number_to_cast(term));
    else
      common.add(term.dtype);
  }
  return common.result();
}

// Nothing, where promotion keeps every value anyway.
std::optional<Term> Formula::compare_integers(Operation operation, Term left, Term right) {
  if (!is_integer(left.dtype) && !is_integer(right.dtype)) return std::nullopt;
  if (std::max(kind(left.dtype), kind(right.dtype)) >= DTypeKind::Float) return std::nullopt;
  const DType common = common_type(std::array{left, right});
  for (const bool is_left : {true, false}) {
    const Term term = is_left ? left : right;
    if (term.is_weak && !number_to_cast(term).fits(common))
      return constant(Scalar(answer(operation, (number(term).value.as<double>() < 0) == is_left)));
  }
  if (is_integer(common)) return std::nullopt;

  const bool left_is_signed = kind(left.dtype) == DTypeKind::Signed;
  const Term is_negative = apply(Operation::Less, left_is_signed ? left : right, integer(0));
  const Term as_unsigned = apply(operation, cast(left, DType::UInt64), cast(right, DType::UInt64));
  return apply(Operation::Where, is_negative, constant(Scalar(answer(operation, left_is_signed))),
               as_unsigned);
}

Term Formula::add_application(Operation operation, std::span<const Term> terms) {
  Node node{.kind = Node::Apply,
            .dtype = result_type(operation, terms.back().dtype),
            .operation = operation};
  std::ranges::transform(terms, node.arguments.begin(), &Term::id);
  return add(node);
}

Term Formula::apply(Operation operation, std::span<const Term> terms) {
  Term result = promote_and_apply(operation, terms);
  result.shape = 0;
  for (const Term term : terms) {
    if (result.shape == 0)
      result.shape = term.shape;
    else if (term.shape != 0 && term.shape != result.shape)
      result = with_shape(result, broadcast_shapes(shapes_[result.shape], shapes_[term.shape]));
  }
  return result;
}

// A GPU's pow asks for each element which exponent it has. These give the bits of the host's, which
// asks once.
std::optional<Term> Formula::small_power(Term base, double power, DType dtype) {
  const auto is_on_host = [](const Array& array) { return array.device().is_host(); };
  if ((power != 3 && power != -1 && power != 0.5) || kind(dtype) == DTypeKind::Complex ||
      (power == 3 && !is_integer(dtype) && itemsize(dtype) > 2) || FloatErrorWatch::current() ||
      std::ranges::all_of(arrays_, is_on_host))
    return std::nullopt;
  const Term x = cast(cast(base, dtype), arithmetic_type(dtype));
  if (power == 3) return cast(apply(Operation::Multiply, apply(Operation::Square, x), x), dtype);
  if (power == -1) return cast(apply(Operation::Reciprocal, x), dtype);
  const Term size = apply(Operation::Abs, x);
  const Term root =
      apply(Operation::Sqrt, apply(Operation::Add, x, constant(Scalar(0.0).cast(x.dtype))));
  return cast(apply(Operation::Where, apply(Operation::IsInf, x), size, root), dtype);
}

Term Formula::promote_and_apply(Operation operation, std::span<const Term> terms) {
  const OperationInfo& row = info(operation);
  if (row.promotion == Promotion::Comparison)
    if (const auto exact = compare_integers(operation, terms[0], terms[1])) return *exact;

  const size_t conditions = row.promotion >= Promotion::Selection;
  const DType first = row.promotion == Promotion::Sampling ? DType::UInt64 : DType::Bool;
  const DType dtype = operand_type(operation, common_type(terms.subspan(conditions)));
  if (operation == Operation::Pow && terms[1].is_weak) {
    const auto power = number(terms[1]).value.as<std::complex<double>>();
    if (power == 2.0) return apply(Operation::Square, cast(terms[0], dtype));
    if (is_integer(dtype) && power.real() < 0)
      fail(ValueError, "an integer to the power {} is no integer. Cast it to a float first.",
           power.real());
    if (power.imag() == 0)
      if (const auto short_cut = small_power(terms[0], power.real(), dtype)) return *short_cut;
  }

  // Each step rounds to a half as it would alone, so a long Formula gives what its steps would.
  const DType computed = takes(operation, dtype) ? dtype : arithmetic_type(dtype);
  std::array<Term, 3> operands{};
  for (size_t i = 0; i < terms.size(); ++i)
    operands[i] = i < conditions ? cast(terms[i], first) : cast(cast(terms[i], dtype), computed);
  return cast(add_application(operation, std::span(operands).first(terms.size())),
              result_type(operation, dtype));
}

}  // namespace isthmus
