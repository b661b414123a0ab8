// Running a Formula: element by element, or into a reduction or a scan.
#pragma once

#include "ops/formula.h"
#include "ops/submit.h"

namespace isthmus {

// The part of a Formula that one value needs, as an Expression over a shape and on a Site.
class Program {
 public:
  // The value is the last node. `out`, if given, must be on the operands' device.
  Program(Formula& formula, Term value, const Dims& shape, const Array* out);

  const Site& site() const { return site_; }
  Expression expression() { return {nodes_, inputs_, constants_}; }
  // For `simplify`: the inputs, after `leader` if there is one.
  std::pmr::vector<Operand*> operands(Operand* leader);

  // Dense, in the order of the axes in memory if the full-sized operands agree on one.
  Layout natural_layout() const;
  bool reads(const Array& array) const;
  // Copies the inputs that a Map could overwrite before it has read them.
  void separate_from(const Array& out);

 private:
  Node bind(Formula& formula, Node node);

  Dims shape_;
  Site site_;
  std::pmr::vector<Node> nodes_;
  std::pmr::vector<Operand> inputs_;
  std::pmr::vector<Array> arrays_;  // beside `inputs_`, broadcast; without a Buffer for an index
  std::pmr::vector<Scalar> constants_;
};

// The operands broadcast to `out`, if it is given, and may overlap it.
Array evaluate(Formula& formula, Term value, const Array* out = nullptr);

}  // namespace isthmus
