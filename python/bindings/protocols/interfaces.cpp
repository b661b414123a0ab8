// The dictionary protocols: __array_interface__ and __cuda_array_interface__.
#include <bit>
#include <charconv>

#include "bindings/arguments.h"
#include "bindings/protocols/protocols.h"
#include "exchange/dlpack.h"
#include "exchange/foreign.h"

namespace isthmus::python {
namespace {

constexpr char kNativeOrder = std::endian::native == std::endian::little ? '<' : '>';
// In the order of DTypeKind.
constexpr std::string_view kKindLetters = "buifc";

// The keys that the protocols share, checked.
class Interface {
 public:
  Interface(const char* protocol, nb::object dictionary) : dictionary_(std::move(dictionary)) {
    foreign.protocol = protocol;
    if (!PyDict_Check(dictionary_.ptr()))
      malformed(text("it is {}, not a dict", class_name(dictionary_)));
    if (!get("mask").is_none())
      fail(ValueError,
           "the {} has a mask, which an array cannot represent. Fill the masked values first.",
           protocol);
    shape_ = dims("shape");
    foreign.rank = shape_.size();
    foreign.shape = shape_.data();
    if (!get("strides").is_none()) {
      strides_ = dims("strides");
      if (strides_.size() != shape_.size())
        malformed(text("shape {} has strides {}", shape_, strides_));
      foreign.strides = strides_.data();
    }
    parse_typestr(parse_text(require("typestr"), "typestr"));
  }
  Interface(const Interface&) = delete;
  Interface& operator=(const Interface&) = delete;

  // None if absent.
  nb::object get(const char* key) const {
    PyObject* value = PyDict_GetItemString(dictionary_.ptr(), key);
    return value ? nb::borrow(value) : nb::none();
  }

  nb::object require(const char* key) const {
    nb::object value = get(key);
    if (value.is_none()) malformed(text("it has no '{}'", key));
    return value;
  }

  int64_t version(int64_t lowest, int64_t highest) const {
    const int64_t number = parse_integer(require("version"), "version");
    if (number < lowest || number > highest)
      fail(BufferError, "the {} has version {}, and Isthmus reads {} to {}.", foreign.protocol,
           number, lowest, highest);
    return number;
  }

  int64_t offset() const {
    const int64_t bytes = get("offset").is_none() ? 0 : parse_integer(get("offset"), "offset");
    if (bytes < 0) malformed(text("its offset is {}", bytes));
    return bytes;
  }

  // For `data` in its (address, read-only) form. Some producers keep the memory in the dict.
  Source view_at_address(nb::handle object) {
    const nb::object data = require("data");
    if (!PyTuple_Check(data.ptr()) || nb::len(data) != 2)
      malformed("'data' is not (address, read_only)");
    if (offset() != 0)
      malformed("it has an offset beside an address, which libraries read differently");
    foreign.data = reinterpret_cast<void*>(parse_integer(data[0], "the data address"));
    foreign.writable = !is_true(data[1]);
    Source source = view_foreign(foreign);
    source.storage().front().buffer->set_owner(own(nb::make_tuple(object, dictionary_)));
    return source;
  }

  [[noreturn]] void malformed(const std::string& cause) const {
    fail(ValueError, "malformed {}: {}.", foreign.protocol, cause);
  }

  Foreign foreign{};

 private:
  Dims dims(const char* key) const {
    const nb::object value = require(key);
    if (!PyTuple_Check(value.ptr()) && !PyList_Check(value.ptr()))
      malformed(text("'{}' is not a tuple", key));
    return parse_dims(value, key);
  }

  void parse_typestr(std::string_view typestr) {
    std::optional<DType> dtype;
    if (typestr.size() >= 3 &&
        std::string_view("<>|=").find(typestr[0]) != std::string_view::npos) {
      int64_t size = 0;
      const size_t letter = kKindLetters.find(typestr[1]);
      if (std::from_chars(typestr.begin() + 2, typestr.end(), size).ptr == typestr.end() &&
          letter != std::string_view::npos)
        dtype = find_dtype(static_cast<DTypeKind>(letter), size);
    }
    if (!dtype)
      fail(TypeError,
           "Isthmus has no type for '{}' in this {}: it holds booleans and numbers, and never "
           "guesses. Convert it first.",
           typestr.substr(0, 20), foreign.protocol);
    foreign.dtype = *dtype;
    foreign.byte_swapped = typestr[0] == ('<' + '>') - kNativeOrder;
  }

  nb::object dictionary_;
  Dims shape_;
  Dims strides_;
};

[[noreturn]] void refuse_export(const char* protocol, const std::string& cause) {
  throw nb::attribute_error(text("this array has no {}: {}.", protocol, cause).c_str());
}

nb::dict describe_array(const char* protocol, const Array& array, const void* address) {
  if (!is_standard(array.dtype))
    refuse_export(protocol, text("no type string names {}; use DLPack", array.dtype));
  const std::string typestr{array.itemsize() == 1 ? '|' : kNativeOrder,
                            kKindLetters[static_cast<size_t>(kind(array.dtype))]};
  Dims strides = exported_strides(array.layout);
  for (int64_t& stride : strides) stride *= array.itemsize();
  nb::dict interface;
  interface["version"] = 3;
  interface["shape"] = to_tuple(array.shape());
  interface["typestr"] = (typestr + to_text(array.itemsize())).c_str();
  // Never None, from which Pillow concludes that the object is a buffer.
  interface["strides"] = to_tuple(strides);
  interface["data"] = nb::make_tuple(reinterpret_cast<std::uintptr_t>(address), !array.writable);
  return interface;
}

nb::dict array_interface(ArrayObject& self) {
  constexpr const char* kProtocol = "__array_interface__";
  const Array& array = self.array;
  if (!array.buffer->is_host_accessible())
    refuse_export(kProtocol, text("it is device memory of {}", array.device()));
  // NumPy gives a null address another meaning.
  nb::dict interface =
      describe_array(kProtocol, array, array.data ? static_cast<void*>(array.data) : &self);
  self.host_lease = Lease::to_host(array);
  return interface;
}

nb::dict cuda_array_interface(ArrayObject& self) {
  constexpr const char* kProtocol = "__cuda_array_interface__";
  const Array& array = self.array;
  if (array.device().info().dlpack_type != dlpack::kCuda)
    refuse_export(kProtocol, text("it is on {}", array.device()));
  if (array.layout.has_negative_stride() || !array.is_aligned_to(array.itemsize()))
    refuse_export(kProtocol,
                  "negative strides and misaligned items abort some consumers; use isthmus.to");
  nb::dict interface = describe_array(kProtocol, array, array.size() == 0 ? nullptr : array.data);
  if (array.layout.is_c_contiguous()) interface["strides"] = nb::none();
  interface["stream"] = dlpack::stream_number(array.queue->native_handle());
  // The default stream too, for consumers that ignore the key.
  for (Queue* queue : {array.queue.get(), array.device().default_queue().get()})
    array.buffer->uses().order_before(*queue, Access::Write);
  if (!self.device_lease) self.device_lease = Lease::to_device(array, array.queue->native_handle());
  return interface;
}

}  // namespace

std::optional<Source> import_array_interface(const Attempt& attempt) {
  static const Name kAttribute("__array_interface__");
  nb::object dictionary = find_attribute(attempt.object, kAttribute);
  if (!dictionary.is_valid()) return std::nullopt;
  Interface interface("__array_interface__", std::move(dictionary));
  if (!interface.get("version").is_none()) interface.version(2, INT64_MAX);  // later ones only add
  const nb::object data = interface.get("data");
  if (PyTuple_Check(data.ptr())) return interface.view_at_address(attempt.object);

  const nb::handle exporter = data.is_none() ? attempt.object : data;
  if (!PyObject_CheckBuffer(exporter.ptr()))
    interface.malformed("'data' is neither an address nor a buffer");
  HeldBuffer held(exporter, PyBUF_SIMPLE);
  Foreign& foreign = interface.foreign;
  foreign.data = (*held).buf;
  foreign.length = (*held).len;
  foreign.writable = (*held).readonly == 0;
  foreign.byte_offset = interface.offset();
  Source source = view_foreign(foreign);
  source.storage().front().buffer->set_owner(std::move(held).into_owner());
  return source;
}

std::optional<Source> import_cuda_interface(const Attempt& attempt) {
  static const Name kAttribute("__cuda_array_interface__");
  nb::object dictionary = find_attribute(attempt.object, kAttribute);
  if (!dictionary.is_valid()) return std::nullopt;
  Interface interface("__cuda_array_interface__", std::move(dictionary));
  const bool names_stream = interface.version(0, 3) == 3;
  std::optional<NativeHandle> stream;
  if (const nb::object number = interface.get("stream"); names_stream && !number.is_none()) {
    const int64_t value = parse_integer(number, "stream");
    if (value <= 0) interface.malformed(text("its stream is {}", value));
    stream = value == 1 ? 0 : value;
  }
  interface.foreign.location = {dlpack::kCuda, 0};
  Source source = interface.view_at_address(attempt.object);

  const QueuePtr queue = source.array.queue;
  if (!names_stream) queue->device().synchronize();
  if (stream.value_or(0) != 0) queue->wait_for_native(*stream);
  source.follow(queue, stream);
  return source;
}

void bind_interfaces(ArrayClass& array) {
  array.def_prop_ro("__array_interface__", array_interface)
      .def_prop_ro("__cuda_array_interface__", cuda_array_interface);
}

}  // namespace isthmus::python
