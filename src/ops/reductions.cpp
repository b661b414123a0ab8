#include "ops/reductions.h"

#include "core/error.h"
#include "ops/axes.h"
#include "ops/copy.h"
#include "ops/fold.h"
#include "ops/program.h"
#include "ops/views.h"

namespace isthmus {
namespace {

double count_of(const Dims& shape, const Reducing& how) {
  return static_cast<double>(pick(shape, flag_axes(how.axes, shape.size()), true).product());
}

Term load_as(Formula& formula, const Array& x, DType dtype) {
  check_keeps_imaginary(x.dtype, dtype);
  return formula.cast(formula.operand(x), dtype);
}

// Narrow integers wrap to the same value from 32 bits. Booleans are counted, and so never wrap.
Term widen(Formula& formula, Term value) {
  const DType dtype = value.dtype;
  if (dtype == DType::Bool) return formula.cast(value, DType::Int64);
  return formula.cast(
      value, is_integer(dtype) && itemsize(dtype) < 4 ? DType::Int32 : arithmetic_type(dtype));
}

DType floating_type(const Array& x, std::optional<DType> asked, const char* name) {
  if (asked && kind(*asked) < DTypeKind::Float)
    fail(TypeError, "{} gives floats, so dtype cannot be {}.", name, *asked);
  return asked.value_or(kind(x.dtype) < DTypeKind::Float ? DType::Float64 : x.dtype);
}

void refuse_complex(DType dtype, Reduction reduction) {
  if (kind(dtype) == DTypeKind::Complex)
    fail(TypeError, "the {} takes real numbers, not {}.", reduction, dtype);
}

Array accumulate(Reduction reduction, const Array& x, const Reducing& how) {
  const DType dtype = how.dtype.value_or(accumulated_type(x.dtype));
  Formula formula;
  return reduce(formula, widen(formula, load_as(formula, x, dtype)), reduction, dtype, how);
}

Array reduce_real(Reduction reduction, const Array& x, DType as, DType dtype, const Reducing& how) {
  refuse_complex(x.dtype, reduction);
  refuse_complex(as, reduction);
  Formula formula;
  return reduce(formula, formula.cast(load_as(formula, x, as), arithmetic_type(as)), reduction,
                dtype, how);
}

Array reduce_truth(Reduction extreme, const Array& x, const Reducing& how) {
  // Over no elements these two have the answers that the extremes lack.
  const Reduction arithmetic = extreme == Reduction::Minimum ? Reduction::Product : Reduction::Sum;
  Formula formula;
  return reduce(formula, load_as(formula, x, DType::Bool),
                count_of(x.shape(), how) > 0 ? extreme : arithmetic, DType::Bool, how);
}

Array spread(Reduction reduction, const Array& x, const Reducing& how) {
  const DType dtype = real_part(floating_type(x, how.dtype, "a variance"));
  const double divisor = count_of(x.shape(), how) - how.correction;
  Formula formula;
  if (kind(x.dtype) != DTypeKind::Complex)
    return reduce(formula, widen(formula, load_as(formula, x, dtype)), reduction, dtype, how,
                  divisor);

  Reducing part = how;
  part.dtype = arithmetic_type(dtype);
  part.out = nullptr;
  const Term real = formula.operand(spread(Reduction::Variance, complex_part(x, 0), part));
  const Term imag = formula.operand(spread(Reduction::Variance, complex_part(x, 1), part));
  Term total = formula.apply(Operation::Add, real, imag);
  if (reduction == Reduction::Deviation) total = formula.apply(Operation::Sqrt, total);
  if (how.out) check_out(*how.out, formula.shape(), dtype);
  return evaluate(formula, formula.cast(total, dtype), how.out);
}

}  // namespace

Array sum(const Array& x, const Reducing& how) { return accumulate(Reduction::Sum, x, how); }
Array product(const Array& x, const Reducing& how) {
  return accumulate(Reduction::Product, x, how);
}

Array sum(Formula& formula, Term value, DType dtype, const Reducing& how) {
  return reduce(formula, widen(formula, value), Reduction::Sum, dtype, how);
}

Array minimum(const Array& x, const Reducing& how) {
  return reduce_real(Reduction::Minimum, x, x.dtype, x.dtype, how);
}
Array maximum(const Array& x, const Reducing& how) {
  return reduce_real(Reduction::Maximum, x, x.dtype, x.dtype, how);
}
Array argmin(const Array& x, const Reducing& how) {
  return reduce_real(Reduction::ArgMinimum, x, x.dtype, DType::Int64, how);
}
Array argmax(const Array& x, const Reducing& how) {
  return reduce_real(Reduction::ArgMaximum, x, x.dtype, DType::Int64, how);
}

Array all(const Array& x, const Reducing& how) { return reduce_truth(Reduction::Minimum, x, how); }
Array any(const Array& x, const Reducing& how) { return reduce_truth(Reduction::Maximum, x, how); }

Array count_nonzero(const Array& x, const Reducing& how) {
  Formula formula;
  return sum(formula, load_as(formula, x, DType::Bool), DType::Int64, how);
}

Array mean(const Array& x, const Reducing& how) {
  const DType dtype = floating_type(x, how.dtype, "mean");
  Formula formula;
  return reduce(formula, widen(formula, load_as(formula, x, dtype)), Reduction::Sum, dtype, how,
                count_of(x.shape(), how));
}

Array variance(const Array& x, const Reducing& how) { return spread(Reduction::Variance, x, how); }
Array deviation(const Array& x, const Reducing& how) {
  return spread(Reduction::Deviation, x, how);
}

Array log_sum_exp(const Array& x, const Reducing& how) {
  const DType dtype = floating_type(x, how.dtype, "logsumexp");
  return reduce_real(Reduction::LogSumExp, x, dtype, dtype, how);
}

Array reduce_hypot(const Array& x, const Reducing& how) {
  const DType dtype = floating_type(x, how.dtype, "reduce_hypot");
  return reduce_real(Reduction::Hypot, x, dtype, dtype, how);
}

Array cumulative(Reduction reduction, const Array& x, const Scanning& how) {
  if (!how.axis && x.rank() > 1)
    fail(ValueError, "a running {} of shape {} needs axis=.", reduction, x.shape());
  DType dtype = how.dtype.value_or(accumulated_type(x.dtype));
  if (reduction == Reduction::LogSumExp) {
    dtype = floating_type(x, how.dtype, "cumulative_logsumexp");
    refuse_complex(dtype, reduction);
  }
  Formula formula;
  const Term value = load_as(formula, x.rank() == 0 ? x.view(dense_layout({1})) : x, dtype);
  return scan(formula, widen(formula, value), reduction, dtype, how);
}

}  // namespace isthmus
