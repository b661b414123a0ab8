#include "ops/formula.h"

#include "core/error.h"
#include "ops/axes.h"
#include "ops/copy.h"

namespace isthmus {
namespace {

bool is_same_view(const Array& a, const Array& b) {
  return a.data == b.data && a.dtype == b.dtype && a.buffer == b.buffer && a.queue == b.queue &&
         a.shape() == b.shape() && a.strides() == b.strides();
}

// A comparison's answer when its operands are known to differ.
bool answer(Operation comparison, bool left_is_less) {
  using enum Operation;
  if (comparison == Equal || comparison == NotEqual) return comparison == NotEqual;
  return (comparison == Less || comparison == LessEqual) == left_is_less;
}

}  // namespace

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the room is only storage
Formula::Formula() {
  nodes_.reserve(16);
  arrays_.reserve(3);
  constants_.reserve(4);
}

Term Formula::add(Node node) {
  if (nodes_.size() == UINT16_MAX)
    fail(ValueError, "an expression has at most {} steps.", UINT16_MAX);
  nodes_.push_back(node);
  return {static_cast<NodeId>(nodes_.size() - 1), node.dtype};
}

Term Formula::operand(const Value& value) {
  if (!value.array)
    return {constant(value.number.value).id, value.number.natural_type(), true,
            value.number.is_huge};
  const Array& array = *value.array;
  for (size_t id = 0; id < nodes_.size(); ++id)
    if (nodes_[id].kind == Node::Load && is_same_view(arrays_[nodes_[id].arguments[0]], array))
      return {static_cast<NodeId>(id), array.dtype};
  shape_ = broadcast_shapes(shape_, array.shape());
  arrays_.push_back(array);
  return add({.kind = Node::Load,
              .dtype = array.dtype,
              .arguments = {static_cast<NodeId>(arrays_.size() - 1)}});
}

Term Formula::constant(const Scalar& value) {
  constants_.push_back(value);
  return add({.kind = Node::Constant,
              .dtype = value.dtype(),
              .arguments = {static_cast<NodeId>(constants_.size() - 1)}});
}

Term Formula::index(const Layout& layout, int64_t origin) {
  shape_ = broadcast_shapes(shape_, layout.shape);
  indices_.push_back({layout, origin});
  return add({.kind = Node::Index,
              .dtype = DType::Int64,
              .arguments = {static_cast<NodeId>(indices_.size() - 1)}});
}

Number Formula::number(Term term) const {
  return {constants_[nodes_[term.id].arguments[0]], term.is_huge};
}

Term Formula::cast(Term term, DType dtype) {
  if (term.is_weak) return constant(number(term).as(dtype));
  if (term.dtype == dtype) return term;
  check_cast(term.dtype, dtype, Casting::Unsafe);
  if (nodes_[term.id].kind == Node::Constant) return constant(number(term).value.cast(dtype));
  return add({.kind = Node::Cast, .dtype = dtype, .arguments = {term.id}});
}

DType Formula::common_type(std::span<const Term> terms) const {
  CommonType common;
  for (const Term term : terms) {
    if (term.is_weak)
      common.add(number(term));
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
    if (term.is_weak && !number(term).fits(common))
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
  const OperationInfo& row = info(operation);
  if (row.promotion == Promotion::Comparison)
    if (const auto exact = compare_integers(operation, terms[0], terms[1])) return *exact;

  const size_t conditions = row.promotion == Promotion::Selection;
  const DType dtype = operand_type(operation, common_type(terms.subspan(conditions)));
  if (operation == Operation::Pow && terms[1].is_weak) {
    const auto power = number(terms[1]).value.as<std::complex<double>>();
    if (power == 2.0) return apply(Operation::Square, cast(terms[0], dtype));
    if (is_integer(dtype) && power.real() < 0)
      fail(ValueError, "an integer to the power {} is no integer. Cast it to a float first.",
           power.real());
  }

  // Each step rounds to a half as it would alone, so a long Formula gives what its steps would.
  const DType computed = takes(operation, dtype) ? dtype : arithmetic_type(dtype);
  std::array<Term, 3> operands{};
  for (size_t i = 0; i < terms.size(); ++i)
    operands[i] =
        i < conditions ? cast(terms[i], DType::Bool) : cast(cast(terms[i], dtype), computed);
  return cast(add_application(operation, std::span(operands).first(terms.size())),
              result_type(operation, dtype));
}

}  // namespace isthmus
