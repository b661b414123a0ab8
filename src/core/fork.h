// Surviving fork(): the child has one thread, and copies of whatever the others were holding.
#pragma once

#include <cstdint>
#include <mutex>

namespace isthmus {

// A mutex that is never held across a fork, so what it guards is whole in the child. Every lock
// that a child can reach is one of these. Never block or call the embedder while holding one.
// They are meant to be few and immortal: `static auto& mutex = *new ForkSafeMutex;`.
class ForkSafeMutex : public std::mutex {
 public:
  ForkSafeMutex();
  ForkSafeMutex(const ForkSafeMutex&) = delete;
  ForkSafeMutex& operator=(const ForkSafeMutex&) = delete;
  ~ForkSafeMutex();
};

// The number of forks between the process that loaded Isthmus and this one. State that involves
// threads or a driver remembers the generation it was made in, and is void in any other.
uint32_t fork_generation();

}  // namespace isthmus
