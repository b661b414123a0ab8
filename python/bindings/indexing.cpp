#include "bindings/indexing.h"

#include "bindings/import.h"
#include "bindings/objects.h"
#include "bindings/scalars.h"
#include "ops/views.h"

namespace isthmus::python {
namespace {

// An array with __index__ is an integer only if it has no axes, and a boolean never is.
bool is_integer_index(nb::handle key) {
  if (PyLong_Check(key.ptr())) return !PyBool_Check(key.ptr());
  if (!PyIndex_Check(key.ptr())) return false;
  const std::optional<Source> source = try_array(key, {});
  return !source || (source->array.rank() == 0 && is_integer(source->array.dtype));
}

IndexItem parse_item(nb::handle key) {
  if (PySlice_Check(key.ptr())) {
    IndexItem slice{IndexItem::Slice};
    if (PySlice_Unpack(key.ptr(), &slice.start, &slice.stop, &slice.step) < 0)
      throw nb::python_error();
    return slice;
  }
  if (key.is_none()) return {IndexItem::NewAxis};
  if (key.ptr() == Py_Ellipsis) return {IndexItem::Ellipsis};
  if (!is_integer_index(key))
    fail(IndexError, "an index is made of integers, slices, None and ..., and this holds {}.",
         class_name(key));
  const Py_ssize_t position = PyNumber_AsSsize_t(key.ptr(), PyExc_IndexError);
  if (position == -1 && PyErr_Occurred()) throw nb::python_error();
  return {IndexItem::Integer, position};
}

Array select(nb::handle self, nb::handle key) {
  const Array& array = find<ArrayObject>(self)->array;
  if (!PyTuple_Check(key.ptr())) return index(array, std::array{parse_item(key)});
  std::vector<IndexItem> items;
  items.reserve(PyTuple_GET_SIZE(key.ptr()));
  for (const nb::handle item : nb::borrow<nb::tuple>(key)) items.push_back(parse_item(item));
  return index(array, items);
}

void assign(const Array& dst, nb::handle value) {
  if (is_plain_number(value)) return fill(dst, scalar_as(value, dst.dtype));
  const Source src =
      import_any(value, {.dtype = dst.dtype, .destination = {&dst.device(), dst.queue}});
  const Array& values = src.array;
  const bool is_host_scalar = values.rank() == 0 && values.device().is_host();
  if (&values.device() != &dst.device() && !is_host_scalar)
    fail(ExecutionPlacementError,
         "the array is on {} but the value is on {}, and data never moves between devices "
         "implicitly. Use copyto(x[...], value), or move it first with to_device.",
         dst.device(), values.device());
  check_keeps_imaginary(values.dtype, dst.dtype);
  copy_between({.array = dst, .is_ours = true}, src, Casting::Unsafe, true);
}

}  // namespace

PyObject* get_item(PyObject* self, PyObject* key) noexcept {
  return guarded<PyObject*>(nullptr, [&] { return wrap(select(self, key)).release().ptr(); });
}

int set_item(PyObject* self, PyObject* key, PyObject* value) noexcept {
  return guarded(-1, [&] {
    if (!value) fail(TypeError, "an array's elements cannot be deleted.");
    assign(select(self, key), value);
    return 0;
  });
}

}  // namespace isthmus::python
