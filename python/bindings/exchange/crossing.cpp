// asarray, from_dlpack, copyto and shares_memory, and the C++ halves of to, tree_to and explain.

#include <map>

#include "bindings/exchange/import.h"
#include "bindings/fusion/fused_call.h"
#include "bindings/runtime/builtins.h"
#include "bindings/runtime/profile.h"
#include "bindings/types/arguments.h"
#include "bindings/types/scalars.h"
#include "exchange/batch.h"
#include "exchange/narrowing.h"
#include "graph/map_list.h"
#include "graph/views/overlap.h"

namespace isthmus::python {
namespace {

nb::object asarray(nb::handle object, nb::handle dtype, nb::handle device, nb::handle copy,
                   nb::handle usm_type, nb::handle order) {
  static constinit const Name kKeep("K");
  static const Request kAsItIs;  // parsing the defaults would be a fifth of the call
  if (dtype.is_none() && device.is_none() && copy.is_none() && usm_type.is_none() &&
      order.is(kKeep.get())) {
    const ArrayObject* ours = peek(object);
    return ours && !ours->is_element ? nb::borrow(object) : convert_object(object, kAsItIs);
  }
  return convert_object(object, {.dtype = parse_dtype(dtype),
                                 .destination = parse_destination(device),
                                 .kind = parse_usm_kind(usm_type),
                                 .order = parse_order(order),
                                 .copy = parse_copy(copy)});
}

nb::object from_dlpack(nb::handle object, nb::handle device, nb::handle copy) {
  return convert_object(object,
                        {.destination = parse_destination(device), .copy = parse_copy(copy)},
                        /*dlpack_only=*/true);
}

// A Python number takes dst's type if its kind allows, as in NumPy 2.
void check_weak_cast(nb::handle number, DType to, Casting casting) {
  const DType from = natural_scalar(number, to).dtype();
  const DTypeKind from_kind = PyLong_CheckExact(number.ptr()) ? DTypeKind::Unsigned : kind(from);
  check_cast(from, to, from_kind <= kind(to) ? Casting::Unsafe : casting);
}

bool is_list(nb::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr());
}

void copy_lists(const nb::tuple& targets, const nb::tuple& sources, Casting casting,
                bool blocking) {
  if (targets.size() != sources.size())
    fail(ValueError, "copyto has {} destinations and {} sources.", targets.size(), sources.size());
  std::vector<std::pair<Source, Source>> pairs;
  pairs.reserve(targets.size());
  bool are_plain = !FusedCall::is_any_open();
  for (size_t i = 0; i < targets.size(); ++i) {
    const nb::handle target = targets[i];
    const nb::handle source = sources[i];
    if (!is_array(source))
      fail(TypeError, "lists are copied array by array, and source {} is not an array.", i);
    if (target.is_none() || is_list(target))
      fail(TypeError, "lists are copied array by array, and destination {} is not an array.", i);
    check_labels_agree(std::array{target.ptr(), source.ptr()});
    const auto& [dst, src] = pairs.emplace_back(
        require_array(target, {.view_only = true, .may_be_unsettled = !are_plain}),
        import_any(source, {.may_be_unsettled = !are_plain}));
    try {
      check_cast(src.array.dtype, dst.array.dtype, casting);
      if (src.array.shape() != dst.array.shape())
        broadcast_for_assignment(src.array, dst.array.shape());
    } catch (const Error& error) {
      fail(error.kind(), "pair {}: {}", i, error.what());
    }
    if (dst.indirect ? !dst.indirect->write
                     : !dst.array.writable || overlaps_itself(dst.array.layout))
      fail(ValueError, "destination {} is read-only, or overlaps itself.", i);
    are_plain &= !dst.indirect && !src.indirect;
  }
  if (are_plain && !pairs.empty() && MapList::suits(*pairs[0].first.array.queue, pairs.size()))
    return copy_each(pairs, blocking);
  for (auto& [dst, src] : pairs) copy_sources(dst, std::move(src), casting, blocking);
}

void copyto(nb::handle dst_object, nb::handle src_object, nb::handle casting_argument,
            bool blocking) {
  const Casting casting = parse_casting(casting_argument);
  if (is_list(dst_object)) {
    if (!is_list(src_object))
      fail(TypeError, "a list of destinations takes a list of sources, with an array for each.");
    return copy_lists(nb::tuple(dst_object), nb::tuple(src_object), casting, blocking);
  }
  check_labels_agree(std::array{dst_object.ptr(), src_object.ptr()});
  Source dst = require_array(dst_object, {.view_only = true, .may_be_unsettled = true});
  const Array& target = dst.array;
  ImportOptions options{.destination = {&target.device(), target.queue}, .may_be_unsettled = true};
  if (is_plain_number(src_object)) {
    check_weak_cast(src_object, target.dtype, casting);
    if (!dst.indirect) return fill_source(dst, scalar_as(src_object, target.dtype), blocking);
    options.dtype = target.dtype;
  }
  copy_sources(dst, import_any(src_object, options), casting, blocking);
}

bool objects_share_memory(nb::handle a, nb::handle b) {
  const Source first = import_any(a, {.view_only = true});
  return shares_memory(first, import_any(b, {.view_only = true}));
}

void construct_request(Request* self, const Consumer* consumer, nb::handle dtype, nb::handle device,
                       nb::handle copy, nb::handle order, nb::handle allow_alias,
                       nb::handle blocking) {
  new (self) Request{.consumer = consumer,
                     .dtype = parse_dtype(dtype),
                     .destination = parse_destination(device),
                     .order = parse_order(order),
                     .copy = parse_copy(copy),
                     .allow_alias = is_true(allow_alias),
                     .blocking = is_true(blocking)};
}

nb::tuple explain(const Request& request, nb::handle object) {
  const Plan plan = make_plan(import_for(object, request), request);
  const Placement& target = plan.placement;
  const nb::object bytes = nb::int_(target.layout.size()) * nb::int_(itemsize(target.dtype));
  return nb::make_tuple(plan.reason, plan.copies() ? bytes : nb::int_(0));
}

// The leaves of a tree. Those that view the same elements the same way get one result.
class Leaves {
 public:
  explicit Leaves(const Request& request) : request_(request), batch_(request.blocking) {}

  // `dtype` is for this leaf, whatever its kind.
  size_t add(nb::handle object, nb::handle dtype) {
    const ProfiledCall profiled("tree_to");
    Request request = request_;
    if (!dtype.is_none()) request.dtype = require_dtype(dtype);
    Source source = import_for(object, request);
    const Array& array = source.array;
    if (request_.dtype && kind(*request_.dtype) == DTypeKind::Float &&
        kind(array.dtype) != DTypeKind::Float)
      request.dtype.reset();

    // Two names for an immutable array are two values, which a later write must keep apart.
    const auto is_immutable = [](const Array& part) { return part.buffer->is_immutable(); };
    is_last_a_value_ = std::ranges::any_of(source.storage(), is_immutable) &&
                       !(request.consumer && request.consumer->assumes_constant);
    const bool can_be_tied = !source.indirect && array.size() > 0 && !is_last_a_value_;
    std::vector<int64_t> key{
        reinterpret_cast<int64_t>(array.data), reinterpret_cast<int64_t>(&array.device()),
        static_cast<int64_t>(array.dtype),
        static_cast<int64_t>(request.dtype.value_or(array.dtype)), array.writable};
    for (const Dims* dims : {&array.shape(), &array.strides()})
      key.insert(key.end(), dims->begin(), dims->end());
    if (const auto found = positions_.find(key); can_be_tied && found != positions_.end())
      return found->second;

    batch_.add(source, request);
    if (can_be_tied) positions_.emplace(std::move(key), held_.size());
    held_.push_back(array.buffer);
    return held_.size() - 1;
  }

  bool is_last_a_value() const { return is_last_a_value_; }

  nb::list finish() {
    const ProfiledCall profiled("tree_to");
    nb::list results;
    for (Array& array : batch_.finish())
      results.append(wrap(std::move(array), request_.consumer != nullptr));
    return results;
  }

 private:
  Request request_;
  Batch batch_;
  std::map<std::vector<int64_t>, size_t> positions_;
  std::vector<BufferPtr> held_;  // so that an address keeps its meaning
  bool is_last_a_value_ = false;
};

}  // namespace

void bind_crossing(nb::module_& module) {
  define(module,
         "asarray(obj: object, /, *, dtype: DTypeLike = None, device: DeviceLike = None, copy: "
         "bool | None = None, usm_type: UsmType | None = None, order: Order = 'K') -> Array",
         asarray,
         "Any library's array, a buffer, a number or a nested sequence, as an Array.\n\n"
         "An array is viewed where it is, unless an argument or its encoding takes a copy. "
         "copy=True never aliases; copy=False raises CopyRequiredError rather than copy.");
  define(module,
         "from_dlpack(obj: object, /, *, device: DeviceLike = None, copy: bool | None = None) -> "
         "Array",
         from_dlpack, "An object with __dlpack__, or a DLPack capsule, as an Array.");
  define(module,
         "copyto(dst: object, src: object, /, *, casting: Casting = 'same_kind', blocking: bool = "
         "True) -> None",
         copyto,
         "Copy src into dst, each of any library, layout, type and device.\n\n"
         "src is broadcast, and may overlap dst. Two lists of arrays are copied pair by pair. With "
         "blocking=False, page-locked host memory "
         "may stay in use until synchronize.");
  define(module, "shares_memory(a: object, b: object) -> bool", objects_share_memory,
         "Whether two arrays of any library have a byte in common. Exact, except that it says "
         "True when the search passes its work bound.");
  module.def("check_column_survives",
             [](const std::string& name, const ArrayObject& column, nb::handle common) {
               check_column_survives(name, column.array, require_dtype(common));
             });
  module.def("check_labels_agree", [](const nb::tuple& operands, const char* pairing) {
    check_labels_agree({PySequence_Fast_ITEMS(operands.ptr()), operands.size()}, pairing);
  });
  module.def("is_array", is_array, "obj"_a.none());

  nb::class_<Request>(module, "Request")
      .def("__init__", construct_request, "consumer"_a.none(), "dtype"_a.none(), "device"_a.none(),
           "copy"_a.none(), "order"_a.none(), "allow_alias"_a.none(), "blocking"_a.none(),
           nb::keep_alive<1, 2>())
      .def(
          "convert",
          [](const Request& self, nb::handle object) {
            const ProfiledCall profiled("to");
            return convert_object(object, self);
          },
          "obj"_a.none())
      .def("supplying",
           [](const Request& self, nb::handle make) {
             const Supplier::Scope scope(self.supplier());
             return call(make);
           })
      .def("explain", explain, "obj"_a.none());
  nb::class_<Leaves>(module, "Leaves")
      .def(nb::init<const Request&>(), "request"_a, nb::keep_alive<1, 2>())
      .def("add", &Leaves::add, "obj"_a, "dtype"_a.none())
      .def("is_last_a_value", &Leaves::is_last_a_value)
      .def("finish", &Leaves::finish);
}

}  // namespace isthmus::python
