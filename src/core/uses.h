// The record of work that may still be using a piece of memory.
#pragma once

#include <atomic>
#include <vector>

#include "core/queue.h"

namespace isthmus {

enum class Access : uint8_t { Read, Write };

// Work on `queue`, up to `ticket`.
struct Use {
  QueuePtr queue;
  Ticket ticket;
};

// Thread-safe. It holds one entry per Queue, and costs one atomic load while it is empty.
class UseLog {
 public:
  // Work that the memory must outlive.
  void note(Queue& queue, Ticket ticket, Access access);
  // Between these, another library may write to the memory on `queue` without telling us, so every
  // access comes after all that is queued there by then. They nest, and keep no memory alive.
  void begin_sharing(Queue& queue);
  void end_sharing(Queue& queue);
  // The memory outlives all that is queued on `queue` by the time of its release.
  void hold_until_release(Queue& queue);

  // What an access must come after: a read after the writes, a write after everything.
  std::vector<Use> conflicts(Access access) const;
  // Orders later work on `queue` after the conflicts on other queues.
  void order_before(Queue& queue, Access access);
  // Blocks until the host may make the access.
  void wait(Access access) {
    if (!is_empty()) wait_for_conflicts(access);
  }

  bool is_empty() const { return empty_.load(std::memory_order_acquire); }
  // The work that the memory must outlive. Only its owner's destructor may ask.
  std::vector<Use> take_for_release() noexcept;

 private:
  struct Entry {
    QueuePtr queue;
    Ticket last = 0;
    Ticket last_write = 0;
    int64_t sharers = 0;
    bool until_release = false;
  };

  Entry& entry_for(Queue& queue);
  void wait_for_conflicts(Access access);
  void forget(const std::vector<Use>& finished);
  void forget_finished_if_crowded();

  std::vector<Entry> entries_;
  std::atomic<bool> empty_{true};
};

}  // namespace isthmus
