// Reductions and running reductions. `out` may overlap x, and takes any same_kind cast.
#pragma once

#include "ops/formula.h"

namespace isthmus {

struct Reducing {
  std::optional<Dims> axes;  // nothing stands for all
  bool keepdims = false;
  // The type to which the elements are cast first, and the result's. Not for those without it in
  // the Array API, except `mean`, `variance` and `deviation`.
  std::optional<DType> dtype;
  const Array* out = nullptr;
  double correction = 0;  // taken off the count, for `variance` and `deviation`
};

Array sum(const Array& x, const Reducing& how);
Array product(const Array& x, const Reducing& how);
Array minimum(const Array& x, const Reducing& how);
Array maximum(const Array& x, const Reducing& how);
Array argmin(const Array& x, const Reducing& how);
Array argmax(const Array& x, const Reducing& how);
Array all(const Array& x, const Reducing& how);
Array any(const Array& x, const Reducing& how);
Array count_nonzero(const Array& x, const Reducing& how);
Array mean(const Array& x, const Reducing& how);
Array variance(const Array& x, const Reducing& how);
Array deviation(const Array& x, const Reducing& how);
Array log_sum_exp(const Array& x, const Reducing& how);
Array reduce_hypot(const Array& x, const Reducing& how);

// The sum of any value, as `dtype`. The value is not rounded to that type first.
Array sum(Formula& formula, Term value, DType dtype, const Reducing& how);

struct Scanning {
  std::optional<int64_t> axis;  // may be left out below two axes
  bool include_initial = false;
  std::optional<DType> dtype;
  const Array* out = nullptr;
};

// `reduction` is Sum, Product or LogSumExp.
Array cumulative(Reduction reduction, const Array& x, const Scanning& how);

}  // namespace isthmus
