// Runs generated kernels on the host: the C++ compiler builds them, and a fiber plays each thread.
// Failures are std::runtime_error.
#pragma once

#include <string>
#include <vector>

#include "thread.h"

namespace isthmus::emulator {

using Kernel = void (*)(const EmulatedThread*, void* const* pointers, const void* arguments);

// The compiler and its options.
std::string target();
// A shared object's bytes.
std::string compile(const char* source);
Kernel load(const void* binary, size_t bytes);

struct Call {
  Kernel kernel;
  unsigned groups;
  unsigned group_size;
  size_t local_bytes;
  std::vector<void*> pointers;
  std::string arguments;
};

// One call at a time. Each thread runs alone up to its next barrier or shuffle, and local memory
// starts out poisoned, so a missing barrier always gives a wrong value.
void run(const Call& call);

}  // namespace isthmus::emulator
