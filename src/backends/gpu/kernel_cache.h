// A device's loaded kernels. One that is missing comes from the disk cache, or else the compiler.
#pragma once

#include <unordered_map>

#include "backends/gpu/context.h"
#include "backends/gpu/kernel_source.h"

namespace isthmus::gpu {

class KernelCache {
 public:
  KernelCache(const Context& context, std::string target)
      : context_(context), target_(std::move(target)) {}

  // Blocks on a miss.
  IsthmusKernel get(KernelKey key);

 private:
  IsthmusKernel load_or_compile(KernelKey key) const;

  const Context& context_;
  const std::string target_;
  ForkSafeMutex mutex_;
  std::unordered_map<uint64_t, IsthmusKernel> loaded_;
};

}  // namespace isthmus::gpu
