// Finds the inner loops of numpy.matmul, through which the host reaches NumPy's BLAS.
#include "backends/host/matmul/blas.h"

#include <atomic>

#include "bindings/objects.h"

namespace isthmus::python {
namespace {

// The leading fields of PyUFuncObject, which NumPy's C API documents and its ABI keeps.
struct Ufunc {
  PyObject head;
  int inputs, outputs, operands;
  int identity;
  decltype(host::BlasLoop::function)* functions;
  void* const* data;
  int loop_count;
  int reserved;
  const char* name;
  const char* type_numbers;  // of each loop's operands
};

// Set once. The Helper keeps it alive, and nothing that is read of it ever changes.
std::atomic<const Ufunc*> found_matmul{nullptr};

const Ufunc& find_matmul() {
  if (const Ufunc* found = found_matmul) return *found;
  static const Helper kMatmul("numpy._core.umath", "matmul");
  const nb::gil_scoped_acquire lock;
  const nb::handle object = kMatmul.get();
  if (class_name(object) != "numpy.ufunc")
    fail(RuntimeError, "NumPy's matmul has been replaced by {}, so its BLAS cannot be reached.",
         describe(object));
  return *(found_matmul = reinterpret_cast<const Ufunc*>(object.ptr()));
}

int type_number(DType dtype) {
  switch (dtype) {
    case DType::Float32: return 11;
    case DType::Float64: return 12;
    case DType::Complex64: return 14;
    case DType::Complex128: return 15;
    default: return -1;
  }
}

host::BlasLoop find_blas(DType dtype) {
  const Ufunc& ufunc = find_matmul();
  for (int i = 0; i < ufunc.loop_count; ++i)
    if (ufunc.type_numbers[i * ufunc.operands] == type_number(dtype))
      return {ufunc.functions[i], ufunc.data[i]};
  return {};
}

}  // namespace

void install_blas() { host::find_blas = find_blas; }

}  // namespace isthmus::python
