// Finding NVIDIA's libraries, none of which is linked.
#pragma once

#include <optional>
#include <string>

namespace isthmus::cuda {

// Gives the full path of the library with a short name such as "nvrtc", if the embedder knows one.
// It is called on any thread, under no lock of ours and possibly inside a BlockingScope.
using LibraryFinder = std::optional<std::string> (*)(const char* name);
void set_library_finder(LibraryFinder finder);

}  // namespace isthmus::cuda
