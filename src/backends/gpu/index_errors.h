// The IndexErrors of a device's lookups, which are found after their calls have returned.
//
// Each lookup has a word of page-locked memory, in which its kernel leaves an index that is out of
// range. Zero never is, so it stands for none, and the host reads the word without a transfer.
#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "backends/gpu/gpu_queue.h"

namespace isthmus::gpu {

// Thread-safe.
class IndexErrors {
 public:
  explicit IndexErrors(const Context& context) : context_(context) {}

  // While it lives, kernels that write to `word` may be put on the queue.
  class Watch {
   public:
    Watch(GpuQueue& queue, int64_t length);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

    std::byte* word() const { return reinterpret_cast<std::byte*>(word_); }

   private:
    GpuQueue& queue_;
    int64_t length_;
    int64_t* word_;
  };

  // Raises one IndexError for all the lookups that have failed since the last. Blocks only then.
  void raise_if_any() {
    if (is_watching_.load(std::memory_order_acquire)) [[unlikely]]
      look();
  }

 private:
  struct Pending {
    std::shared_ptr<GpuQueue> queue;
    Ticket ticket;
    int64_t* word;
    int64_t length;
  };
  struct Failure {
    int64_t index, length;
  };

  int64_t* take_word();
  void add_page();
  void look();
  // Frees the words of finished lookups, and keeps what they say.
  void retire(bool waits_for_failing);

  const Context& context_;
  std::atomic<bool> is_watching_{false};  // whether any is pending, or has failed
  ForkSafeMutex mutex_;
  std::vector<int64_t*> free_words_;
  std::vector<Pending> pending_;
  std::optional<Failure> first_failure_;
};

}  // namespace isthmus::gpu
