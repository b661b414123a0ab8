#include "ops/fold.h"

#include <cmath>

#include "core/error.h"
#include "ops/axes.h"
#include "ops/copy.h"
#include "ops/program.h"
#include "ops/views.h"

namespace isthmus {
namespace {

// The result over no elements.
Scalar identity(Reduction reduction, const Dims& shape) {
  switch (reduction) {
    case Reduction::Sum:
    case Reduction::Hypot: return Scalar(false);
    case Reduction::Product: return Scalar(true);
    case Reduction::LogSumExp: return Scalar(-HUGE_VAL);
    case Reduction::Variance:
    case Reduction::Deviation: return Scalar(std::nan(""));
    default:
      fail(ValueError, "the {} of no elements is not defined, and the shape is {}.", reduction,
           shape);
  }
}

using Simplifier = void (*)(Dims&, std::span<Operand* const>);

// Puts the flagged axes after the others, and simplifies each group apart. The destination, which
// comes first in `operands`, leads for the first group, and the first input for the second.
// Returns the number of axes in the first.
int group_axes(Dims& shape, const Dims& flags, std::span<Operand*> operands,
               Simplifier simplify_flagged, std::pmr::memory_resource* arena) {
  std::pmr::vector<Dims> others(arena);
  others.reserve(operands.size());
  for (Operand* operand : operands) {
    others.push_back(pick(operand->strides, flags, true));
    operand->strides = pick(operand->strides, flags, false);
  }
  Dims first = pick(shape, flags, false);
  simplify(first, operands);

  for (size_t i = 0; i < operands.size(); ++i) std::swap(operands[i]->strides, others[i]);
  Dims second = pick(shape, flags, true);
  std::swap(operands.front(), operands[operands.size() > 1]);
  simplify_flagged(second, operands);
  std::swap(operands.front(), operands[operands.size() > 1]);

  for (size_t i = 0; i < operands.size(); ++i)
    operands[i]->strides = splice(operands[i]->strides, 0, 0, others[i]);
  shape = splice(second, 0, 0, first);
  return first.size();
}

// `out` itself if a Task can write it, else new memory.
Array destination(const Program& program, const Layout& like, DType dtype, const Array* out) {
  if (out) check_out(*out, like.shape, dtype);
  if (out && out->dtype == dtype && !is_misaligned_for_device(*out) && !program.reads(*out))
    return *out;
  checked_size(like.shape, itemsize(dtype));
  return program.site().allocate(dense_layout_like(like, Order::Keep), dtype);
}

Array finish(Array result, const Array* out) {
  if (out && result.buffer == out->buffer) return result;
  return deliver(std::move(result), out);
}

}  // namespace

Array reduce(Formula& formula, Term value, Reduction reduction, DType dtype, const Reducing& how,
             double divisor) {
  Dims shape = formula.shape();
  checked_size(shape, 1);
  const Dims flags = flag_axes(how.axes, shape.size());
  std::optional<Scalar> everywhere;
  if (divisor <= 0)
    everywhere = Scalar(std::complex(std::nan(""), std::nan("")));
  else if (pick(shape, flags, true).product() == 0)
    everywhere = identity(reduction, shape);

  Program program(formula, value, shape, how.out);
  Layout like = program.natural_layout();
  for (int axis = 0; axis < shape.size(); ++axis)
    if (flags[axis]) like.shape[axis] = 1;
  if (!how.keepdims) like = {pick(like.shape, flags, false), pick(like.strides, flags, false)};
  Array result = destination(program, like, dtype, how.out);
  if (everywhere) {
    fill(result, *everywhere);
  } else if (result.size() > 0) {
    Operand dst = result.operand();
    dst.strides = Dims(shape.size());
    for (int axis = 0, next = 0; axis < shape.size(); next += how.keepdims || !flags[axis], ++axis)
      if (!flags[axis]) dst.strides[axis] = result.strides()[next];
    auto operands = program.operands(&dst);
    const bool counts_places =
        reduction == Reduction::ArgMinimum || reduction == Reduction::ArgMaximum;
    const int kept =
        group_axes(shape, flags, operands, counts_places ? merge_axes : Simplifier{simplify},
                   operands.get_allocator().resource());
    dst.strides.back() = 0;  // it is 1 where no reduced axis remained
    submit(*program.site().queue(), ReduceTask{reduction, std::move(shape), kept,
                                               program.expression(), std::move(dst), divisor});
  }
  return finish(std::move(result), how.out);
}

Array scan(Formula& formula, Term value, Reduction reduction, DType dtype, const Scanning& how) {
  Dims shape = formula.shape();
  const int axis = resolve_axis(how.axis.value_or(0), shape.size());
  Program program(formula, value, shape, how.out);
  Layout like = program.natural_layout();
  like.shape[axis] += how.include_initial;
  Array result = destination(program, like, dtype, how.out);

  if (how.include_initial) fill(slice(result, axis, 0, 1), identity(reduction, shape));
  if (shape.product() > 0) {
    Operand dst = slice(result, axis, how.include_initial, shape[axis]).operand();
    auto operands = program.operands(&dst);
    group_axes(shape, flag_axes(Dims{axis}, shape.size()), operands, merge_axes,
               operands.get_allocator().resource());
    submit(*program.site().queue(),
           ScanTask{reduction, std::move(shape), program.expression(), std::move(dst)});
  }
  return finish(std::move(result), how.out);
}

}  // namespace isthmus
