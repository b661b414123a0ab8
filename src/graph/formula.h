// A Formula is an element-wise computation over Arrays, written down but not yet run. It promotes
// and broadcasts as it is built. A Lowering then makes it ready for a Task.
#pragma once

#include <memory_resource>
#include <vector>

#include "graph/promotion.h"

namespace isthmus {

// One value of a Formula.
struct Term {
  NodeId id;
  DType dtype;
  bool is_weak = false;  // a Number that has not met a type yet
  bool is_huge = false;
  uint16_t shape = 0;  // see Formula::shape

  bool operator==(const Term&) const = default;
};

class Formula {
 public:
  struct Index {
    Layout layout;
    int64_t origin;
  };

  Formula();
  Formula(const Formula&) = delete;
  Formula& operator=(const Formula&) = delete;
  ~Formula() = default;

  Term operand(const Value& value);
  // `label` is as in Number.
  Term constant(const Scalar& value, uint16_t label = 0);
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

  // The value reduced along each line of a LinesTask, at each point of that line.
  Term reduce_lines(Term value, Reduction reduction, double divisor);
  // A Node like one of this Formula's, with other arguments.
  Term add(Node node);

  // To which its operands broadcast.
  Dims shape(Term term) const { return shapes_[term.shape]; }
  // The same values over a shape that its operands broadcast to.
  Term with_shape(Term term, const Dims& shape);
  // Dense, in the order of the axes in memory if the full-sized operands agree on one.
  Layout natural_layout(Term term, const Dims& shape);

  // A plan that is recorded then holds only for this value of the number.
  Number number(Term weak);
  const Node& node(NodeId id) const { return nodes_[id]; }
  // Null unless the node is a Load. It lasts until the next operand is added.
  Array* loaded(NodeId id) {
    return nodes_[id].kind == Node::Load ? &arrays_[nodes_[id].arguments[0]] : nullptr;
  }
  std::span<Array> arrays() { return arrays_; }
  // The same for an Index node.
  const Index* indexed(NodeId id) const {
    return nodes_[id].kind == Node::Index ? &indices_[nodes_[id].arguments[0]] : nullptr;
  }
  size_t node_count() const { return nodes_.size(); }
  // Makes the node a Load of an Array that holds its values.
  void replace(NodeId id, const Array& values);
  // Whether no part of it can pass an Expression's limits, beside so many more operands.
  bool is_short(int64_t more_operands) const;

  // Calls visit(id) for each node that the terms need, the last first. It may return an earlier
  // Term, which is then needed too.
  template <class Visit>
  void walk(std::span<const Term> terms, const Visit& visit) {
    std::pmr::vector<char> is_needed(nodes_.size(), &arena_);
    for (const Term term : terms) is_needed[term.id] = true;
    for (int id = static_cast<int>(is_needed.size()) - 1; id >= 0; --id) {
      if (!is_needed[id]) continue;
      for (const NodeId source : nodes_[id].sources()) is_needed[source] = true;
      if constexpr (std::is_void_v<decltype(visit(id))>)
        visit(id);
      else if (const std::optional<Term> more = visit(id))
        is_needed[more->id] = true;
    }
  }

  // For short-lived lists about it.
  std::pmr::memory_resource* arena() { return &arena_; }

 private:
  friend class Lowering;
  friend class PlanRecorder;

  Term append(Node node);
  // For its type, or for a cast, which a plan repeats with the next call's value.
  Number number_to_cast(Term weak) const;
  Term cast_constant(Term term, DType dtype);
  Term add_application(Operation operation, std::span<const Term> terms);
  Term promote_and_apply(Operation operation, std::span<const Term> terms);
  std::optional<Term> small_power(Term base, double power, DType dtype);
  std::optional<Term> compare_integers(Operation operation, Term left, Term right);

  std::byte room_[8192];  // so that a short Formula allocates nothing
  std::pmr::monotonic_buffer_resource arena_{room_, sizeof room_};
  // A Constant's arguments are its place in `constants_`, one more than the node that it is a cast
  // of, and its Number's label. The last two may be zero.
  std::pmr::vector<Node> nodes_{&arena_};
  std::pmr::vector<Array> arrays_{&arena_};
  std::pmr::vector<Index> indices_{&arena_};
  std::pmr::vector<Scalar> constants_{&arena_};
  std::pmr::vector<Dims> shapes_{&arena_};
  std::pmr::vector<uint16_t> inspected_{&arena_};  // the labels that `number` was asked for
};

// Whether the two are one operand to a Formula.
inline bool is_same_view(const Array& a, const Array& b) {
  return a.data == b.data && a.dtype == b.dtype && a.buffer == b.buffer && a.queue == b.queue &&
         a.writable == b.writable && a.shape() == b.shape() && a.strides() == b.strides();
}

}  // namespace isthmus
