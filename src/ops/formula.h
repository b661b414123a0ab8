// A Formula is an element-wise computation over Arrays, written down but not yet run. It promotes
// and broadcasts as it is built. A Program then makes it ready for a Task.
#pragma once

#include <memory_resource>
#include <vector>

#include "ops/promotion.h"

namespace isthmus {

// One value of a Formula.
struct Term {
  NodeId id;
  DType dtype;
  bool is_weak = false;  // a Number that has not met a type yet
  bool is_huge = false;
};

class Formula {
 public:
  Formula();
  Formula(const Formula&) = delete;
  Formula& operator=(const Formula&) = delete;
  ~Formula() = default;

  Term operand(const Value& value);
  Term constant(const Scalar& value);
  Term integer(int64_t value) { return operand(Number{Scalar(value)}); }
  // The int64 that is `origin` plus each index times the layout's stride.
  Term index(const Layout& layout, int64_t origin = 0);

  // Any cast is made, except of a Number that would wrap.
  Term cast(Term term, DType dtype);
  Term apply(Operation operation, std::span<const Term> terms);
  template <class... Terms>
  Term apply(Operation operation, Term first, Terms... others) {
    return apply(operation, std::array{first, others...});
  }
  DType common_type(std::span<const Term> terms) const;

  // To which all the operands broadcast.
  const Dims& shape() const { return shape_; }

 private:
  friend class Program;

  struct Index {
    Layout layout;
    int64_t origin;
  };

  Term add(Node node);
  Term add_application(Operation operation, std::span<const Term> terms);
  Number number(Term term) const;
  std::optional<Term> compare_integers(Operation operation, Term left, Term right);

  std::byte room_[2048];  // so that a short Formula allocates nothing
  std::pmr::monotonic_buffer_resource arena_{room_, sizeof room_};
  std::pmr::vector<Node> nodes_{&arena_};
  std::pmr::vector<Array> arrays_{&arena_};
  std::pmr::vector<Index> indices_{&arena_};
  std::pmr::vector<Scalar> constants_{&arena_};
  Dims shape_;
};

}  // namespace isthmus
