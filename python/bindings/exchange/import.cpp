#include "bindings/exchange/import.h"

#include "bindings/exchange/nested.h"
#include "bindings/exchange/peers.h"
#include "bindings/exchange/protocols/protocols.h"
#include "bindings/exchange/protocols/tensors.h"
#include "bindings/fusion/standin.h"
#include "bindings/fusion/statement.h"
#include "bindings/types/elements.h"
#include "bindings/types/objects.h"

namespace isthmus::python {
namespace {

// A row of the table of peers may hand over another object, which may have a row too.
struct Nesting {
  Nesting() {
    if (Py_EnterRecursiveCall(" while importing an array") != 0) throw nb::python_error();
  }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { Py_LeaveRecursiveCall(); }
};

const Helper deferred_class("isthmus._peers.library", "Deferred");

Source deferred_source(const nb::object& deferred) {
  const Source like = require_array(deferred.attr("like"), {});
  Indirect indirect{.reason = nb::str(deferred.attr("reason")).c_str()};
  for (const nb::handle part : deferred.attr("storage")) {
    const Source stored = require_array(part, {});
    indirect.storage.insert(indirect.storage.end(), stored.storage().begin(),
                            stored.storage().end());
  }
  indirect.read = [deferred](const Placement& placement) {
    return require_array(call(deferred.attr("read"), info(placement.dtype).name), {}).values();
  };
  if (const nb::object check = deferred.attr("check_promotion"); !check.is_none())
    indirect.check_promotion = [check] { call(check); };
  if (const nb::object write = deferred.attr("write"); !write.is_none())
    indirect.write = [write](const Array& values) { call(write, wrap(Array(values))); };
  const Array& array = like.array;
  return indirect_source(array.layout, array.dtype, array.queue, std::move(indirect));
}

// Nothing, if the row lets the object through as it is.
std::optional<Source> ask_row(nb::handle object, const Route& route, const ImportOptions& options) {
  if (!route.prepare.is_valid()) return std::nullopt;
  const nb::object prepared = call(route.prepare, object);
  if (prepared.is(object)) return std::nullopt;
  const Nesting nesting;
  if (nb::isinstance(prepared, deferred_class.get())) return deferred_source(prepared);
  const bool is_copy = is_temporary_ndarray(prepared);
  Source source = require_array(prepared, options);
  return is_copy ? already_copied(source, "its library offers only a copy") : source;
}

// No protocol carries a mask or a unit, and libraries agree on where they keep them.
void check_stranger(nb::handle object) {
  static const Helper check_bare("isthmus._exchange.meaning", "check_bare");
  static const std::array kNames{Name("mask"), Name("unit"), Name("units")};
  const auto is_present = [&](const Name& name) { return find_attribute(object, name).is_valid(); };
  if (std::ranges::any_of(kNames, is_present) && is_array(object)) check_bare(object);
}

bool may_fall_back(const nb::python_error& error) {
  return error.matches(PyExc_AttributeError) || error.matches(PyExc_TypeError) ||
         error.matches(PyExc_BufferError);
}

// A producer's refusal moves on to the next protocol. Our own refusal of what it delivered is
// final.
std::optional<Source> try_protocols(const Attempt& attempt) {
  constexpr std::array kProtocols{
      import_dlpack, import_sycl_interface, import_cuda_interface, import_array_interface,
      import_buffer, import_arrow,          import_array_method};
  if (attempt.route.is_columnar)
    if (std::optional<Source> source = import_arrow(attempt)) return source;
  std::optional<nb::python_error> first_refusal;
  for (const auto protocol :
       std::span(kProtocols).first(attempt.options.dlpack_only ? 1 : kProtocols.size())) {
    try {
      if (std::optional<Source> source = protocol(attempt)) return source;
    } catch (nb::python_error& error) {
      if (!may_fall_back(error)) throw;
      if (!first_refusal) first_refusal.emplace(std::move(error));
    }
  }
  if (first_refusal) throw std::move(*first_refusal);
  return std::nullopt;
}

std::optional<Source> import_as_offered(const Attempt& attempt) {
  if (attempt.route.table)
    if (std::optional<Source> source = import_by_table(attempt)) return source;
  return try_protocols(attempt);
}

// The row is asked only when a quick look finds something, since that costs more than the import.
std::optional<Source> import_tensor(const Attempt& attempt) {
  const auto& [object, route, options] = attempt;
  const bool is_ordinary = is_ordinary_tensor(object);
  if (!is_ordinary)
    if (std::optional<Source> source = ask_row(object, route, options)) return source;
  std::optional<Source> source = route.table ? import_by_table(attempt) : std::nullopt;
  // The row can say why better than the table's error does. Only a complex tensor is conjugated.
  if (is_ordinary && (!source || kind(source->array.dtype) == DTypeKind::Complex))
    if (std::optional<Source> resolved = ask_row(object, route, options)) return resolved;
  if (!source) source = try_protocols(attempt);
  if (source && !source->indirect) hold_tensor(object, *source->array.buffer);
  return source;
}

}  // namespace

ImportOptions options_for(const Request& request, bool dlpack_only) {
  return {.view_only = request.copy == false,
          .dlpack_only = dlpack_only,
          .dtype = request.dtype,
          .destination = request.destination};
}

namespace {

std::optional<Source> try_unsettled(nb::handle object, const ImportOptions& options) {
  drain_releases();
  if (is_exact_ndarray(object)) return import_ndarray(object);
  if (const ArrayObject* ours = peek_operand(object))
    return Source{.array = ours->array, .is_ours = true};
  if (const auto* ours = find<MemoryObject>(object))
    return Source{.array = ours->bytes, .is_ours = true};
  if (Standin* standin = as_standin(object)) return try_array(standin->get_real(), options);

  const std::shared_ptr<const Route> route = route_for(object);
  const Attempt attempt{object, *route, options};
  if (route->form == Route::Tensor) return import_tensor(attempt);
  if (route->form == Route::NumpyScalar) return import_numpy_scalar(object);
  if (route->is_stranger) check_stranger(object);
  if (std::optional<Source> source = ask_row(object, *route, options)) return source;
  if (route->form == Route::Ndarray) return import_ndarray(object);
  std::optional<Source> source = import_as_offered(attempt);
  if (source && !source->indirect && source->array.buffer->is_foreign()) {
    if (route->immutable && !source->array.writable) source->array.buffer->set_immutable();
    if (route->donates) source->array.buffer->set_wanted_back();
  }
  return source;
}

[[gnu::noinline]] void settle_source(Source& source, const ImportOptions& options) {
  if (source.indirect)
    for (Array part : source.storage()) settle(part, Access::Write);
  else if (!options.may_be_unsettled)
    settle(source.array, Access::Write);
}

// A copy on one device is recorded, and a view needs no values.
[[gnu::noinline]] Array carry_out_as_statement(const Plan& plan, Source& source, bool blocking) {
  if (source.indirect) return carry_out(plan, source, blocking);
  if (plan.placement.queue != source.array.queue) {
    settle(source.array, Access::Write);
    return carry_out(plan, source, blocking);
  }
  if (!plan.we_copy()) return source.array;
  const std::array<const Array*, 1> arrays{&source.array};
  const Statement statement(arrays);
  return carry_out(plan, source, blocking);
}

}  // namespace

std::optional<Source> try_array(nb::handle object, const ImportOptions& options) {
  std::optional<Source> source = try_unsettled(object, options);
  if (source && (Recording::is_any_pending() ||
                 (source->is_ours && source->array.buffer->is_promise()))) [[unlikely]]
    settle_source(*source, options);
  return source;
}

Source require_array(nb::handle object, const ImportOptions& options) {
  if (std::optional<Source> source = try_array(object, options)) return std::move(*source);
  if (options.dlpack_only)
    throw nb::attribute_error(
        text("{} has no __dlpack__. Use asarray, which takes any array.", class_name(object))
            .c_str());
  fail(TypeError,
       "{} is not an array: it offers no DLPack, array interface, buffer, Arrow or __array__.",
       class_name(object));
}

Source import_any(nb::handle object, const ImportOptions& options) {
  if (!is_plainly_nested(object))
    if (std::optional<Source> source = try_array(object, options)) return std::move(*source);
  return import_nested(object, options);
}

bool is_array(nb::handle object) {
  if (peek(object) || PyObject_CheckBuffer(object.ptr()) || find<MemoryObject>(object)) return true;
  if (PyType_Check(object.ptr())) return false;
  if (route_for(object)->form == Route::Tensor) return true;
  for (const char* name : {"__dlpack__", "__array__", "__arrow_c_array__",
                           "__arrow_c_device_array__", "__arrow_c_stream__", "__array_interface__",
                           "__cuda_array_interface__", "__sycl_usm_array_interface__"})
    if (find_attribute(object, nb::str(name)).is_valid()) return true;
  return route_for(object)->arrays_only;
}

void check_labels_agree(std::span<PyObject* const> operands, const char* pairing) {
  static const Helper check_same_labels("isthmus._exchange.meaning", "check_same_labels");
  const auto may_have_labels = [](PyObject* operand) {
    return operand != Py_None && !is_plainly_nested(operand) && !is_exact_ndarray(operand) &&
           !PyObject_TypeCheck(operand, type_of<ArrayObject>) && !as_standin(operand) &&
           route_for(operand)->labels.is_valid();
  };
  if (std::ranges::count_if(operands, may_have_labels) < 2) return;
  nb::list labels;
  for (PyObject* operand : operands)
    if (may_have_labels(operand))
      labels.append(call(route_for(operand)->labels, nb::handle(operand)));
  check_same_labels(labels, pairing);
}

Source import_for(nb::handle object, const Request& request, bool dlpack_only,
                  bool may_be_unsettled) {
  ImportOptions options = options_for(request, dlpack_only);
  options.may_be_unsettled = may_be_unsettled;
  Source source = dlpack_only ? require_array(object, options) : import_any(object, options);
  if (!source.is_ours || request.copy == false || !is_element(object)) return source;
  const auto read = [element = source.array](const Placement& placement) {
    Source own{.array = element, .is_ours = true};
    return carry_out_as_statement({"it is an element", placement}, own, true);
  };
  return indirect_source(
      {}, source.array.dtype, source.array.queue,
      {.reason = "it is an element, which is a value", .kind = source.usm_kind(), .read = read});
}

Array convert_source(const Plan& plan, Source& source, bool blocking) {
  const bool is_plain =
      !FusedCall::is_any_open() && (source.indirect || !source.array.buffer->is_promise());
  return is_plain ? carry_out(plan, source, blocking)
                  : carry_out_as_statement(plan, source, blocking);
}

void copy_sources(Source& dst, Source src, Casting casting, bool blocking) {
  // Reading an indirect Source may run Python code, which a Statement must not.
  if (src.indirect && !dst.indirect && FusedCall::current() && src.array.size() <= 1) {
    check_cast(src.array.dtype, dst.array.dtype, casting);
    src = {.array = src.values_for(dst.array.dtype), .is_ours = true};
  }
  if (src.indirect || dst.indirect) {
    for (Source* each : {&dst, &src})
      if (!each->indirect && !is_settled(each->array, Access::Write))
        settle(each->array, Access::Write);
    return copy_between(dst, src, casting, blocking);
  }
  const std::array<const Array*, 2> arrays{&dst.array, &src.array};
  const Statement statement(arrays, &dst.array);
  copy_between(dst, src, casting, blocking);
}

void fill_source(Source& dst, const Scalar& value, bool blocking) {
  const std::array<const Array*, 1> arrays{&dst.array};
  const Statement statement(arrays, &dst.array);
  fill(dst.array, value, blocking);
  dst.hand_back();
}

nb::object convert_object(nb::handle object, const Request& request, bool dlpack_only) {
  Source source = is_exact_ndarray(object) && !Recording::is_any_pending()
                      ? import_ndarray(object)
                      : import_for(object, request, dlpack_only, !request.consumer);
  const bool is_array_object = source.is_ours && peek(object);
  if (request.asks_nothing() && !source.indirect)
    return is_array_object ? nb::borrow(object) : wrap(std::move(source.array));
  const Plan plan = make_plan(source, request);
  if (is_array_object && !request.consumer && !plan.copies() &&
      plan.placement.queue == source.array.queue)
    return nb::borrow(object);
  if (request.consumer) return wrap(carry_out(plan, source, request.blocking), true);
  return wrap(convert_source(plan, source, request.blocking));
}

}  // namespace isthmus::python
