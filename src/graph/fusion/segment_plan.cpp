#include "graph/fusion/segment_plan.h"

#include <bit>
#include <cstring>
#include <memory_resource>

#include "graph/fusion/player.h"
#include "graph/lowering.h"

namespace isthmus::fusion {
namespace {

// A segment's key, and its memories in the order in which it first names them.
class Segment {
 public:
  struct Named {
    int memory;
    const std::byte* anchor;  // views are counted from here
  };

  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the room is only storage
  Segment(Script& owner, int begin, int end)
      : script(owner), first_constant(owner.step(begin).first_constant), end_(end) {
    key.reserve(size_t{40} * (end - begin));
    named.reserve(size_t{2} * (end - begin) + 2);
    key.push_back(static_cast<int64_t>(reinterpret_cast<uintptr_t>(&script.queue->device()) >> 1));
    for (int index = begin; index < end; ++index) add_step(script.step(index));
  }

  // Whether all that decides its Tasks is in the key.
  bool can_have_plan() const { return !is_irregular_ && (aliased_ < 2 || !writes_aliased_); }
  // Null if it has no Buffer.
  std::byte* address_of(const Named& each) const {
    const Memory& memory = script.memories[each.memory];
    return memory.buffer ? memory.buffer->data() + (each.anchor - memory.start) : nullptr;
  }
  std::pmr::memory_resource* arena() { return &arena_; }

 private:
  std::byte room_[8192];
  std::pmr::monotonic_buffer_resource arena_{room_, sizeof room_};

 public:
  Script& script;
  const size_t first_constant;
  std::pmr::vector<int64_t> key{&arena_};
  std::pmr::vector<Named> named{&arena_};

 private:
  void add(const Dims& dims) {
    for (const int64_t each : dims) key.push_back(each);
  }

  void add_step(const Step& step) {
    key.push_back(std::ssize(step.nodes) << 16 | std::ssize(step.views) << 1 |
                  (step.fold != nullptr));
    const size_t start = key.size();
    key.resize(start + divide_up(step.nodes.size_bytes(), sizeof(int64_t)));
    std::memcpy(&key[start], step.nodes.data(), step.nodes.size_bytes());
    for (const View& view : step.views) add_view(view);
    writes_aliased_ |= script.memories[step.dst().memory].is_aliased;
    // A device's launches return at once, so nothing need interrupt them.
    is_irregular_ |=
        step.shape().product() > kMostPlannedElements && script.queue->device().is_host();
    if (!step.fold) return;
    key.push_back(static_cast<int64_t>(step.fold->reduction));
    key.push_back(std::bit_cast<int64_t>(step.fold->divisor));
    add(step.fold->shape);
    add(step.fold->flags);
  }

  bool is_named(int memory) const {
    const size_t number = script.memories[memory].number;
    return number < named.size() && named[number].memory == memory;
  }

  void add_view(const View& view) {
    const Array& array = view.array;
    const bool is_index = view.memory == View::kIndex;
    const bool is_new = !is_index && !is_named(view.memory);
    if (is_new) script.memories[view.memory].number = named.size();
    const int64_t number =
        is_index ? -1 : static_cast<int64_t>(script.memories[view.memory].number);
    key.push_back(number << 16 | array.rank() << 8 | static_cast<int>(array.dtype));
    if (is_new) add_memory(view);
    key.push_back(is_index ? view.origin : array.data - named[number].anchor);
    add(array.shape());
    add(array.strides());
  }

  void add_memory(const View& first) {
    const Memory& memory = script.memories[first.memory];
    named.push_back({first.memory, memory.buffer ? first.array.data : memory.start});
    key.push_back(memory.buffer
                      ? -1 - memory.is_needed_from(end_)
                      : static_cast<int64_t>(memory.bytes) << 3 |
                            static_cast<int>(memory.kind) << 1 | memory.is_needed_from(end_));
    aliased_ += memory.is_aliased;
    is_irregular_ |= memory.is_misaligned;
  }

  int end_;
  int aliased_ = 0;
  bool writes_aliased_ = false;
  bool is_irregular_ = false;
};

struct SegmentPlan final : CachedPlan {
  // The first are the segment's memories, where those have a Buffer at its start. The rest are new.
  struct Slot {
    size_t bytes = 0;
    UsmKind kind{};
    size_t last_launch = 0;
    int becomes = -1;  // the Buffer of this one of the segment's memories
  };
  struct Place {
    Operand* operand;
    size_t slot;
    int64_t offset;
  };
  struct Launch {
    std::unique_ptr<StoredTask> stored;
    std::vector<Place> places;
    std::vector<uint16_t> labels;
    bool is_interruptible;
  };

  static BufferPtr new_buffer(const Segment& segment, const Slot& slot) {
    const Script& script = segment.script;
    const Memory* memory =
        slot.becomes >= 0 ? &script.memories[segment.named[slot.becomes].memory] : nullptr;
    return memory && memory->bytes == slot.bytes && memory->kind == slot.kind
               ? script.new_buffer(*memory)
               : Buffer::for_array(*script.queue, slot.bytes, slot.kind, nullptr);
  }

  void run(Segment& segment, MapList* list) {
    Script& script = segment.script;
    std::pmr::vector<BufferPtr> made(slots.size(), segment.arena());
    for (size_t index = 0; index < launches.size(); ++index) {
      const auto& [stored, places, labels, is_interruptible] = launches[index];
      for (const auto& [operand, slot, offset] : places) {
        if (slot < segment.named.size()) {
          operand->buffer = script.memories[segment.named[slot].memory].buffer.get();
          operand->data = segment.address_of(segment.named[slot]) + offset;
          continue;
        }
        if (!made[slot]) made[slot] = new_buffer(segment, slots[slot]);
        operand->buffer = made[slot].get();
        operand->data = made[slot]->data() + offset;
      }
      for (size_t i = 0; i < labels.size(); ++i)
        if (labels[i] > 0)
          stored->constants[i] = script.constants[segment.first_constant + labels[i] - 1];
      const InterruptibleScope scope(is_interruptible);
      if (list && list->try_add(stored->task))
        for (const Place& place : places)
          list->hold(place.slot < segment.named.size()
                         ? script.memories[segment.named[place.slot].memory].buffer
                         : made[place.slot]);
      else
        stored->submit_to(*script.queue);
      for (const Place& place : places)
        if (slots[place.slot].last_launch == index && slots[place.slot].becomes < 0)
          made[place.slot] = nullptr;
    }
    for (size_t slot = 0; slot < slots.size(); ++slot)
      if (slots[slot].becomes >= 0)
        script.memories[segment.named[slots[slot].becomes].memory].buffer = std::move(made[slot]);
  }

  std::vector<Slot> slots;
  std::vector<Launch> launches;
};

class SegmentRecorder final : public TaskObserver {
 public:
  explicit SegmentRecorder(const Segment& segment) : segment_(segment) {
    plan_->slots.resize(segment.named.size());
    for (const Segment::Named& each : segment.named) {
      given_.push_back(segment.script.memories[each.memory].buffer);
      seen_.push_back({given_.back().get(), segment.address_of(each)});
    }
  }

  void keep(int end) {
    if (!plan_) return;
    for (size_t i = 0; i < given_.size(); ++i) {
      const Memory& memory = segment_.script.memories[segment_.named[i].memory];
      if (given_[i] || !memory.buffer || !memory.is_needed_from(end)) continue;
      plan_->slots[slot_of(*memory.buffer)].becomes = static_cast<int>(i);
    }
    plan_->key.assign(segment_.key.begin(), segment_.key.end());
    keep_plan(std::move(plan_));
  }

 private:
  struct Seen {
    const Buffer* buffer;
    const std::byte* anchor;
  };

  // A new Buffer may lie where one has gone. If they are alike they may as well share a slot.
  size_t slot_of(const Buffer& buffer) {
    for (size_t slot = seen_.size(); slot-- > 0;) {
      if (seen_[slot].buffer != &buffer) continue;
      if (slot < given_.size()) return slot;
      if (plan_->slots[slot].bytes != buffer.nbytes() || plan_->slots[slot].kind != buffer.kind())
        break;
      seen_[slot].anchor = buffer.data();
      return slot;
    }
    seen_.push_back({&buffer, buffer.data()});
    plan_->slots.push_back({buffer.nbytes(), buffer.kind()});
    return seen_.size() - 1;
  }

  void note(const Task& task, const Lowering* lowering) override {
    if (!lowering && !holds_alternative<CopyTask>(task)) plan_ = nullptr;
    if (!plan_) return;
    SegmentPlan::Launch launch{std::make_unique<StoredTask>(task),
                               {},
                               lowering ? lowering->labels() : std::vector<uint16_t>(),
                               InterruptibleScope::is_open()};
    bool is_own = true;  // a signal handler's work is not
    launch.stored->for_each_array([&](Operand& operand, Access) {
      const size_t slot = slot_of(*operand.buffer);
      is_own &=
          slot < given_.size() || (!operand.buffer->is_foreign() &&
                                   &operand.buffer->device() == &segment_.script.queue->device());
      plan_->slots[slot].last_launch = plan_->launches.size();
      launch.places.push_back({&operand, slot, operand.data - seen_[slot].anchor});
    });
    plan_->launches.push_back(std::move(launch));
    if (!is_own) plan_ = nullptr;
  }

  const Segment& segment_;
  std::unique_ptr<SegmentPlan> plan_ = std::make_unique<SegmentPlan>();
  std::vector<BufferPtr> given_;  // held, so that their addresses keep their meaning
  std::vector<Seen> seen_;        // for each slot
};

}  // namespace

void run_by_plan(Script& script, int begin, int end, MapList* list) {
  Segment segment(script, begin, end);
  bool recurs = false;
  if (CachedPlan* found = segment.can_have_plan() ? find_plan(segment.key, recurs) : nullptr) {
    const auto release = [](CachedPlan* plan) { plan->is_running = false; };
    const std::unique_ptr<CachedPlan, decltype(release)> running(found, release);
    found->is_running = true;
    return static_cast<SegmentPlan*>(found)->run(segment, list);
  }
  if (list) list->flush();
  if (!recurs) return play(script, begin, end);
  SegmentRecorder recorder(segment);
  play(script, begin, end);
  recorder.keep(end);
}

}  // namespace isthmus::fusion
