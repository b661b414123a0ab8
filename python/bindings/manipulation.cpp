// Changes of shape, type and device, as functions and as Array's methods.
#include "bindings/import.h"
#include "bindings/operands.h"
#include "ops/creation.h"
#include "ops/views.h"

namespace isthmus::python {
namespace {

nb::object reshape(nb::handle x, nb::handle shape, nb::handle copy_argument) {
  const std::optional<bool> copy = parse_copy(copy_argument);
  const Source source = require_array(x, {.view_only = copy == false});
  const Array array = convert(source, {.copy = copy == false ? copy : std::nullopt});
  const Dims resolved = resolve_shape(array, parse_dims(shape, "shape"));
  if (copy != true)
    if (std::optional<Array> view = try_reshape(array, resolved)) return wrap(std::move(*view));
  if (copy == false)
    fail(CopyRequiredError,
         "copy=False cannot be honoured: no strides give shape {} over shape {} with strides {}. "
         "Pass copy=None.",
         resolved, array.shape(), array.strides());
  const Array rows = copy_to(placement_like(array, Order::C), array, {"it is reshaped"});
  source.hand_back();
  return wrap(rows.view(dense_layout(resolved)));
}

// NumPy's methods take f(2, 3) as well as f((2, 3)).
nb::object one_or_many(const nb::args& arguments) {
  return arguments.size() == 1 ? nb::object(arguments[0]) : nb::object(arguments);
}

nb::object transpose(const ArrayObject& x, const nb::args& arguments) {
  const nb::object axes = one_or_many(arguments);
  if (arguments.empty() || axes.is_none()) return wrap(reverse_dims(x.array));
  return wrap(permute_dims(x.array, parse_dims(axes, "axes")));
}

nb::object astype(nb::handle x, nb::handle dtype, bool copy, nb::handle device, nb::handle order) {
  return convert_object(x, {.dtype = require_dtype(dtype),
                            .destination = parse_destination(device),
                            .order = parse_order(order),
                            .copy = copy ? std::optional(true) : std::nullopt});
}

nb::object to_device(nb::handle x, nb::handle device, nb::handle stream) {
  Destination destination = parse_destination(device);
  if (!destination.device) fail(TypeError, "to_device needs a device, not None.");
  if (!stream.is_none()) {
    const auto* queue = find<QueueObject>(stream);
    if (!queue || &queue->queue->device() != destination.device)
      fail(ValueError, "stream must be None or a Queue on {}, not {}.", *destination.device,
           describe(stream));
    destination.queue = queue->queue;
  }
  return convert_object(x, {.destination = destination});
}

nb::object copy(const ArrayObject& x, Order order) {
  return wrap(copy_to(placement_like(x.array, order), x.array));
}

nb::object real_view(nb::handle self) {
  const Array& x = find<ArrayObject>(self)->array;
  return kind(x.dtype) == DTypeKind::Complex ? wrap(complex_part(x, 0)) : nb::borrow(self);
}

nb::object imaginary_view(const ArrayObject& self) {
  const Array& x = self.array;
  if (kind(x.dtype) == DTypeKind::Complex) return wrap(complex_part(x, 1));
  return wrap(broadcast_to(full({{}, x.dtype, x.queue, x.usm_kind()}, Scalar(false)), x.shape()));
}

// A function from an array and its other arguments to a view.
template <class... Handles, class View>
auto viewing(View view) {
  return [view](nb::handle x, Handles... arguments) {
    return wrap(view(Operands().array(x), arguments...));
  };
}

void bind_views(nb::module_& module) {
  using nb::handle;
  module.def("permute_dims", viewing<handle>([](const Array& x, handle axes) {
               return permute_dims(x, parse_dims(axes, "axes"));
             }),
             nb::arg(), "axes"_a, "A view with the axes in another order.");
  module.def("broadcast_to", viewing<handle>([](const Array& x, handle shape) {
               return broadcast_to(x, parse_dims(shape, "shape"));
             }),
             nb::arg(), "shape"_a, "A read-only view that repeats x to fill `shape`.");
  module.def("expand_dims", viewing<handle>([](const Array& x, handle axis) {
               return expand_dims(x, parse_dims(axis, "axis"));
             }),
             nb::arg(), "axis"_a = 0,
             "A view with new axes of length 1, at these places in the result.");
  module.def("squeeze", viewing<handle>([](const Array& x, handle axis) {
               return squeeze(x, parse_axes(axis));
             }),
             nb::arg(), "axis"_a = nb::none(),
             "A view without these axes of length 1; by default, without any.");
  module.def("flip",
             viewing<handle>([](const Array& x, handle axis) { return flip(x, parse_axes(axis)); }),
             nb::arg(), nb::kw_only(), "axis"_a = nb::none(),
             "A view that runs backwards along these axes; by default, all.");
  module.def(
      "moveaxis", viewing<handle, handle>([](const Array& x, handle source, handle destination) {
        return move_axes(x, parse_dims(source, "source"), parse_dims(destination, "destination"));
      }),
      nb::arg(), nb::arg(), nb::arg(),
      "A view with some axes moved, and the others in their order.");
  module.def("matrix_transpose", viewing<>(matrix_transpose), nb::arg(),
             "A view with the last two axes swapped.");
  module.def(
      "diagonal",
      viewing<handle, handle, handle>([](const Array& x, handle offset, handle axis1,
                                         handle axis2) {
        return diagonal(
            move_axes(x, {parse_integer(axis1, "axis1"), parse_integer(axis2, "axis2")}, {-2, -1}),
            parse_integer(offset, "offset"));
      }),
      "x"_a, "offset"_a, "axis1"_a, "axis2"_a);
}

}  // namespace

void bind_manipulation(nb::module_& module, ArrayClass& array) {
  constexpr const char* kReshapeDoc =
      "The elements in C order under another shape: a view if strides allow. One length may be -1.";
  constexpr const char* kAstypeDoc =
      "The elements as another type. With copy=False, x itself if nothing changes.";
  module.def("reshape", reshape, nb::arg(), "shape"_a, nb::kw_only(), "copy"_a = nb::none(),
             kReshapeDoc);
  bind_views(module);
  module.def("astype", astype, nb::arg(), "dtype"_a, nb::kw_only(), "copy"_a = true,
             "device"_a = nb::none(), "order"_a.none() = "K", kAstypeDoc);

  array
      .def("astype", astype, "dtype"_a, nb::kw_only(), "copy"_a = true, "device"_a = nb::none(),
           "order"_a.none() = "K", kAstypeDoc)
      .def(
          "reshape",
          [](nb::handle x, const nb::args& shape, nb::handle copy) {
            return reshape(x, one_or_many(shape), copy);
          },
          "shape"_a, "copy"_a = nb::none(), kReshapeDoc)
      .def("transpose", transpose, "A view with the axes permuted; by default, reversed.")
      .def_prop_ro(
          "T", [](const ArrayObject& x) { return wrap(reverse_dims(x.array)); },
          "A view with the axes reversed.")
      .def_prop_ro(
          "mT", [](const ArrayObject& x) { return wrap(matrix_transpose(x.array)); },
          "A view with the last two axes swapped.")
      .def_prop_ro("real", real_view, "A view of the real parts.")
      .def_prop_ro("imag", imaginary_view,
                   "A view of the imaginary parts; for real numbers, read-only zeros.")
      .def(
          "view",
          [](const ArrayObject& x, nb::handle dtype) {
            return wrap(reinterpret(x.array, parse_dtype(dtype).value_or(x.array.dtype)));
          },
          "dtype"_a = nb::none(), "The same bytes as another type.")
      .def(
          "copy",
          [](const ArrayObject& x, nb::handle order) { return copy(x, parse_order(order)); },
          "order"_a.none() = "C", "The elements in new, writable memory on the same queue.")
      .def("to_device", to_device, "device"_a.none(), nb::kw_only(), "stream"_a = nb::none(),
           "The array on another device or queue: a copy unless the memory serves there too.");
}

}  // namespace isthmus::python
