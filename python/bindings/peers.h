// The table of peers (isthmus/_peers.py) as C++ reads it.
#pragma once

#include <memory>
#include <vector>

#include "bindings/interpreter.h"
#include "exchange/dlpack_abi.h"

namespace isthmus::python {

// How objects of one type are imported. Worked out once per type, from the type and its row.
struct Route {
  enum Form { Protocols, Ndarray, NumpyScalar } form = Protocols;
  const dlpack::ExchangeTable* table = nullptr;

  // The row's fields of the same names. The callables are invalid where it has none.
  nb::object prepare;
  nb::object current_stream;
  bool arrays_only = false;
  bool writable_capsules = false;
  bool lasting_streams = false;

  struct Test {
    nb::object name;
    bool is_method;
  };
  std::vector<Test> prepare_if;

  // Whether `prepare` must see this object first.
  bool suspects(nb::handle object) const;
};

std::shared_ptr<const Route> route_for(nb::handle object);

}  // namespace isthmus::python
