// Finding NVIDIA's libraries, none of which is linked.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace isthmus::cuda {

// Gives the full path of the library with a short name such as "nvrtc", if the embedder knows one.
// It is called on any thread, under no lock of ours and possibly inside a BlockingScope.
using LibraryFinder = std::optional<std::string> (*)(const char* name);
void set_library_finder(LibraryFinder finder);

// The major versions of CUDA that a driver runs and we support, the newest first.
std::vector<int> majors_for(int driver_version);

// Offers each copy of lib<name>.so.<major> to `accept` until it takes one: those that the process
// has loaded, the finder's, those on the loader's path, then a toolkit's. `folder` is empty where
// the loader found it.
using LibraryJudge = std::function<bool(void* library, const std::string& folder)>;
bool search_library(const char* name, std::span<const int> majors, const LibraryJudge& accept);

}  // namespace isthmus::cuda
