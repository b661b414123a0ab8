// A Script is recorded work as plain data: Steps, and the memories that they read and write.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "graph/fusion/recording.h"
#include "graph/stored_task.h"
#include "graph/views/byte_ranges.h"

namespace isthmus::fusion {

// For arrays that have no memory yet. These end before the addresses that drivers use.
inline constexpr size_t kUnrealBytes = size_t{1} << 59;
inline std::byte* unreal_address(size_t offset) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is never followed
  return reinterpret_cast<std::byte*>((std::uintptr_t{1} << 62) + offset);
}

inline bool ranges_meet(const std::byte* a, size_t a_bytes, const std::byte* b, size_t b_bytes) {
  return std::less()(a, b + b_bytes) && std::less()(b, a + a_bytes);
}

// An existing Buffer, or a Promise.
struct Memory {
  BufferPtr buffer;  // a Promise's is allocated when a Task needs it
  std::weak_ptr<Promise> promise;
  std::byte* start;  // as the Steps address it
  size_t bytes;
  UsmKind kind;
  int last_use = -1;
  int last_write = -1;
  size_t number = 0;        // in the last segment that named it
  bool is_kept = false;     // it is seen after the Script has run
  bool is_aliased = false;  // it shares bytes with another
  bool is_misaligned = false;

  bool is_needed_from(int step) const { return is_kept || last_use >= step; }
};

// An operand of a Step. The Array has no Buffer and no Queue.
struct View {
  static constexpr int kIndex = -1;

  int memory = kIndex;
  Array array;
  int64_t origin = 0;  // only for an Index
};

struct Fold {
  Reduction reduction;
  double divisor;
  Dims shape;  // of the value that is reduced
  Dims flags;  // which of its axes are
};

// dst = an Expression, or its reduction with the reduced axes kept; or any other Task.
struct Step {
  std::span<const Node> nodes;
  std::span<const View> views;  // the inputs and then dst; or the Task's arrays, in their order
  size_t first_constant;
  const Fold* fold;
  StoredTask* task;

  std::span<const View> inputs() const { return views.first(views.size() - 1); }
  const View& dst() const { return views.back(); }
  const Dims& shape() const { return fold ? fold->shape : dst().array.shape(); }
};

class Script {
 public:
  // Adds the Buffer to the memories if it is new.
  int place_of(const BufferPtr& buffer);
  // Each takes the views that were added since the last Step.
  void end_step(const Expression& expression, const Fold* fold);
  void end_step(std::unique_ptr<StoredTask> task);
  Step step(int index) const;

  bool touches(std::span<const std::byte> bytes, Access access) const;
  // Whether nothing else holds more than so many bytes of its Buffers.
  bool holds_alone(size_t bytes);

  // Leaves a Buffer in each Memory that is kept.
  void run(bool may_use_plans);
  void clear();

  BufferPtr new_buffer(const Memory& memory) const;
  // Each gives the memory a Buffer if it has none.
  void allocate(Memory& memory) const;
  Array array_of(const View& view);

  QueuePtr queue;
  std::vector<Memory> memories;
  std::vector<View> views;
  std::vector<Scalar> constants;
  int steps_done = 0;
  size_t promised_bytes = 0;

  // Where each Step's parts end.
  struct Ends {
    uint32_t nodes, views, constants;
    int fold = -1;
    int task = -1;
    bool is_interruptible = false;
  };
  std::vector<Ends> steps;

 private:
  // The memories that existed before, packed for searching.
  struct Existing {
    const Buffer* buffer;
    const std::byte* start;
    size_t bytes;
    int place;
  };

  int end_of_segment(int begin) const;
  void run_task(int index);

  std::vector<Existing> existing_;
  ByteRanges existing_bytes_;
  size_t unchecked_bytes_ = 0;
  std::vector<Node> nodes_;
  std::vector<Fold> folds_;
  std::vector<std::unique_ptr<StoredTask>> tasks_;
};

}  // namespace isthmus::fusion
