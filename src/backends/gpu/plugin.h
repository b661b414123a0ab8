// Drivers that come as shared objects.
#pragma once

#include <string>

namespace isthmus::gpu {

// Opens the shared object at `path` and adds a Backend over the Driver that it exports, without
// starting it. Loading one twice does nothing. Raises RuntimeError if it is no Driver of ours.
void load_plugin(const std::string& path);

}  // namespace isthmus::gpu
