#include "bindings/fusion/standin.h"

#include <structmember.h>

#include "bindings/exchange/adoption.h"
#include "bindings/exchange/import.h"
#include "bindings/exchange/protocols/protocols.h"
#include "bindings/exchange/protocols/tensors.h"
#include "bindings/exchange/supply.h"
#include "bindings/fusion/statement.h"
#include "bindings/types/arguments.h"
#include "core/runtime/registry.h"
#include "graph/views/views.h"

namespace isthmus::python {
namespace {

Standin& standin(PyObject* self) { return *reinterpret_cast<Standin*>(self); }

FusedCall& require_call() {
  FusedCall* call = FusedCall::current();
  if (!call) fail(RuntimeError, "no fused function is running.");
  return *call;
}

// Nothing, unless work on it can be recorded. Whatever is wrong with it is its library's to say.
std::optional<Source> try_view(nb::handle real) {
  std::optional<Source> source;
  try {
    source = try_array(real, {.view_only = true, .may_be_unsettled = true});
  } catch (const Error&) {
    return std::nullopt;
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
  }
  return source && !source->indirect ? std::move(source) : std::nullopt;
}

void hold(Standin& self, Source&& source) {
  delete std::exchange(self.source, source.array.device().is_host() ? nullptr : new Source(source));
  Py_XDECREF(std::exchange(self.array, wrap(std::move(source.array)).release().ptr()));
}

void expose(Standin& self) {
  if (self.call) self.call->recording.expose(*find<ArrayObject>(self.array)->array.buffer);
}

void destroy(PyObject* object) {
  Standin& self = standin(object);
  PyTypeObject* type = Py_TYPE(object);
  if (self.weak_references) PyObject_ClearWeakRefs(object);
  self.close();
  Py_CLEAR(self.real);
  type->tp_free(object);
  Py_DECREF(type);
}

int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  return guarded(-1, [&] {
    const nb::object real = standin(self).get_real();
    if (PyObject_GetBuffer(real.ptr(), view, flags) < 0) return -1;
    expose(standin(self));
    return 0;
  });
}

template <nb::object (*kBody)(PyObject*, PyObject*)>
PyObject* method(PyObject* self, PyObject* argument) {
  return guarded<PyObject*>(nullptr, [&] { return kBody(self, argument).release().ptr(); });
}

nb::object make_method(PyObject* dialect, PyObject* array) {
  peek_self(array);
  return Standin::make(reinterpret_cast<PyTypeObject*>(dialect), nb::borrow(array));
}

template <bool kIsTrusted>
nb::object adopt_method(PyObject* dialect, PyObject* real) {
  nb::object made = Standin::adopt(reinterpret_cast<PyTypeObject*>(dialect), real, kIsTrusted);
  return made.is_valid() ? made : nb::none();
}

nb::object closed_method(PyObject* dialect, PyObject* real) {
  auto* type = reinterpret_cast<PyTypeObject*>(dialect);
  nb::object object = checked(type->tp_alloc(type, 0));
  standin(object.ptr()).real = Py_NewRef(real);
  return object;
}

nb::object lazy_method(PyObject* dialect, PyObject*) {
  auto* type = reinterpret_cast<PyTypeObject*>(dialect);
  nb::object object = checked(type->tp_alloc(type, 0));
  standin(object.ptr()).is_lazy = true;
  return object;
}

nb::object real_method(PyObject* self, PyObject*) { return standin(self).get_real(); }

nb::object expose_method(PyObject* self, PyObject*) { return expose(standin(self)), nb::none(); }

nb::object close_method(PyObject* object, PyObject*) {
  Standin& self = standin(object);
  self.get_real();
  expose(self);
  return self.close(), nb::none();
}

nb::object refresh_method(PyObject* object, PyObject*) {
  Standin& self = standin(object);
  if (!self.call) return nb::none();
  std::optional<Source> source = try_view(self.get_real());
  if (!source) return close_method(object, nullptr);
  if (self.call->recording.is_trusted(*self.ours().array.buffer))
    self.call->recording.trust(*source->array.buffer);
  return hold(self, std::move(*source)), nb::none();
}

PyObject* get_array(PyObject* self, void*) {
  return Py_NewRef(standin(self).is_open() ? standin(self).array : Py_None);
}

PyObject* get_known_real(PyObject* self, void*) {
  return Py_NewRef(standin(self).real ? standin(self).real : Py_None);
}

PyObject* get_example(PyObject* self, void*) {
  if (standin(self).real || !standin(self).call) return get_known_real(self, nullptr);
  return Py_NewRef(standin(self).call->example_for(Py_TYPE(self)).ptr());
}

}  // namespace

nb::object Standin::make(PyTypeObject* dialect, nb::object array) {
  FusedCall& call = require_call();
  const nb::handle example = call.example_for(dialect);
  if (!example.is_valid()) fail(RuntimeError, "this fused call has no array of that library.");
  // Much code takes a NumPy scalar for a number by its class, so it has no stand-in.
  if (ArrayObject* ours = array.is_valid() && is_exact_ndarray(example) ? peek(array) : nullptr;
      ours && ours->is_element) {
    if (!is_settled(ours->array, Access::Read)) {
      call.recording.run(Break::Scalar);
      settle(ours->array, Access::Read);
    }
    return export_numpy_scalar(readable_on_host(ours->array));
  }
  nb::object object = checked(dialect->tp_alloc(dialect, 0));
  Standin& self = standin(object.ptr());
  self.array = array.release().ptr();
  self.call = &call;
  self.next = std::exchange(call.first_standin, &self);
  if (self.next) self.next->previous = &self;
  return object;
}

nb::object Standin::adopt(PyTypeObject* dialect, nb::handle real, bool is_trusted) {
  FusedCall& call = require_call();
  std::optional<Source> source = try_view(real);
  if (!source) return {};
  if (is_trusted)
    call.recording.trust(*source->array.buffer);
  else
    call.recording.expose(*source->array.buffer);
  call.add_example(dialect, real);
  if (!source->array.device().is_host() && !Supplier::current())
    if (Supplier* supplier = supplier_for(real)) supplier->make_current();
  release_in_stream_order(*source);
  nb::object object = make(dialect, nb::object());
  standin(object.ptr()).real = real.inc_ref().ptr();
  hold(standin(object.ptr()), std::move(*source));
  return object;
}

nb::object Standin::get_real(bool is_last) {
  if (is_lazy) return python::call(nb::handle(&head).attr("_resolve"));
  // Another thread may close it while the work runs.
  nb::object held = nb::borrow(array);
  ArrayObject* object = array ? find<ArrayObject>(held) : nullptr;
  if (source) Source(*source).hand_back();
  if (real) return nb::borrow(real);
  if (!call)
    fail(RuntimeError, "this array has no values: the fused function that made it failed first.");

  const nb::object example = nb::borrow(call->example_for(Py_TYPE(&head)));
  const bool was_trusted = call->recording.is_trusted(*object->array.buffer);
  Array values = object->array;
  // Memory that nothing else holds is cheaper to hand over.
  if (is_last) {
    close();
    held.reset();
  }
  nb::object made = adopt_like(example, std::move(values));
  if (call && was_trusted) call->recording.trust(*object->array.buffer);
  if (!real) real = made.release().ptr();
  return nb::borrow(real);
}

void Standin::close() noexcept {
  if (!call) return;
  (previous ? previous->next : call->first_standin) = next;
  if (next) next->previous = previous;
  call = nullptr;
  delete std::exchange(source, nullptr);
  Py_CLEAR(array);
}

const Array& placeholder() {
  static const Array* empty = nullptr;
  if (!empty)
    empty = new Array{Buffer::for_element(host_device()), host_device().default_queue(), nullptr,
                      dense_layout({0})};
  return *empty;
}

Standin* standin_of_face(nb::handle face) {
  static const Name kStandin("_standin");
  return as_standin(checked(PyObject_GenericGetAttr(face.ptr(), kStandin.get().ptr())));
}

void bind_standins(nb::module_& module) {
  static PyMethodDef methods[] = {
      {"_of", method<make_method>, METH_O | METH_CLASS, nullptr},
      {"_adopt", method<adopt_method<true>>, METH_O | METH_CLASS, nullptr},
      {"_adopt_shared", method<adopt_method<false>>, METH_O | METH_CLASS, nullptr},
      {"_closed", method<closed_method>, METH_O | METH_CLASS, nullptr},
      {"_lazy", method<lazy_method>, METH_NOARGS | METH_CLASS, nullptr},
      {"_real", method<real_method>, METH_NOARGS, nullptr},
      {"_expose", method<expose_method>, METH_NOARGS, nullptr},
      {"_refresh", method<refresh_method>, METH_NOARGS, nullptr},
      {"_close", method<close_method>, METH_NOARGS, nullptr},
      {}};
  static PyGetSetDef properties[] = {
      {"_array", get_array}, {"_known_real", get_known_real}, {"_example", get_example}, {}};
  static PyMemberDef members[] = {
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Standin, weak_references), READONLY}, {}};
  PyType_Slot slots[] = {{Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                         {Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)},
                         {Py_tp_methods, methods},
                         {Py_tp_getset, properties},
                         {Py_tp_members, members},
                         {0, nullptr}};
  PyType_Spec spec{"isthmus._core.Standin", sizeof(Standin), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                   slots};
  const nb::handle type = checked(PyType_FromSpec(&spec)).release();
  standin_type = reinterpret_cast<PyTypeObject*>(type.ptr());
  module.attr("Standin") = type;
  module.def("set_face_type", [](nb::handle face) {
    face_type = reinterpret_cast<PyTypeObject*>(face.inc_ref().ptr());
    // A __getitem__ in Python makes a class a sequence, which torch.tensor([x.sum()]) would open.
    face_type->tp_as_sequence->sq_item = nullptr;
  });
  module.def(
      "real_if_closed",
      [](nb::handle value) {
        Standin* found = as_standin(value);
        if (found && found->is_lazy && is_true(nb::handle(&found->head).attr("_has_ended")))
          return found->get_real();
        return nb::borrow(found && !found->call && found->real ? found->real : Py_None);
      },
      "value"_a.none());
  module.def("note_break", [](nb::handle reason) {
    if (FusedCall* call = FusedCall::current()) call->note_break(reason);
  });
  module.def("check_before_run",
             [](nb::object check) { require_call().add_check(std::move(check)); });
  module.def("is_pending",
             [](nb::handle x) { return !is_settled(peek_self(x).array, Access::Write); });
  module.def("find_check", [] {
    const FusedCall* call = FusedCall::current();
    return call ? call->first_check() : nb::none();
  });
  module.def("run_recorded_work", run_recorded_work);
  module.def("count_writes", [](uintptr_t storage, int64_t more) {
    FusedCall* call = FusedCall::current();
    return call ? call->tensor_writes[storage] += more : 0;
  });
  // A broadcast view is read-only, which a tensor cannot be.
  module.def("expand", [](nb::handle x, nb::handle shape) {
    const Array& array = peek_self(x).array;
    Array view = broadcast_to(array, parse_dims(shape, "shape"));
    view.writable = array.writable;
    return wrap(std::move(view));
  });
  module.def("as_view", [](nb::handle x) { return wrap(Array(peek_self(x).array)); });
}

}  // namespace isthmus::python
