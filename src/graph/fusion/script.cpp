#include "graph/fusion/script.h"

#include <ranges>

#include "core/task/interruptible.h"
#include "graph/fusion/player.h"
#include "graph/fusion/segment_plan.h"

namespace isthmus::fusion {
namespace {

// Independent work of one shape shares a segment, and so a pass, up to this many Steps. That saves
// launches. The host gains only on little work, since it is slower with many streams at once.
constexpr int kMostJoinedSteps = 32;
constexpr int64_t kMostJoinedOnHost = 4096;

}  // namespace

int Script::place_of(const BufferPtr& buffer) {
  const bool is_apart =
      buffer->nbytes() > 0 && !existing_bytes_.meets(buffer->data(), buffer->nbytes());
  const std::span<const Existing> near = is_apart ? std::span<Existing>() : existing_;
  for (const Existing& known : near | std::views::reverse)
    if (known.buffer == buffer.get()) return known.place;
  Memory memory{.buffer = buffer,
                .start = buffer->data(),
                .bytes = buffer->nbytes(),
                .kind = buffer->kind(),
                .is_kept = true};
  for (const Existing& known : near)
    if (ranges_meet(known.start, known.bytes, memory.start, memory.bytes))
      memory.is_aliased = memories[known.place].is_aliased = true;
  existing_bytes_.add(memory.start, memory.bytes);
  existing_.push_back(
      {buffer.get(), memory.start, memory.bytes, static_cast<int>(memories.size())});
  unchecked_bytes_ += memory.bytes;
  memories.push_back(std::move(memory));
  return existing_.back().place;
}

void Script::end_step(const Expression& expression, const Fold* fold) {
  nodes_.insert(nodes_.end(), expression.nodes.begin(), expression.nodes.end());
  constants.insert(constants.end(), expression.constants.begin(), expression.constants.end());
  steps.push_back({static_cast<uint32_t>(nodes_.size()), static_cast<uint32_t>(views.size()),
                   static_cast<uint32_t>(constants.size())});
  if (!fold) return;
  steps.back().fold = static_cast<int>(folds_.size());
  folds_.push_back(*fold);
}

void Script::end_step(std::unique_ptr<StoredTask> task) {
  end_step({}, nullptr);
  steps.back().task = static_cast<int>(tasks_.size());
  steps.back().is_interruptible = InterruptibleScope::is_open();
  tasks_.push_back(std::move(task));
}

Step Script::step(int index) const {
  const Ends before = index > 0 ? steps[index - 1] : Ends{};
  const Ends& own = steps[index];
  return {std::span(nodes_).subspan(before.nodes, own.nodes - before.nodes),
          std::span(views).subspan(before.views, own.views - before.views), before.constants,
          own.fold < 0 ? nullptr : &folds_[own.fold],
          own.task < 0 ? nullptr : tasks_[own.task].get()};
}

bool Script::touches(std::span<const std::byte> bytes, Access access) const {
  if (!existing_bytes_.meets(bytes.data(), bytes.size())) return false;
  return std::ranges::any_of(existing_ | std::views::reverse, [&](const Existing& known) {
    return ranges_meet(known.start, known.bytes, bytes.data(), bytes.size()) &&
           (access == Access::Write || memories[known.place].last_write >= 0);
  });
}

bool Script::holds_alone(size_t bytes) {
  if (unchecked_bytes_ < bytes / 4) return false;
  unchecked_bytes_ = 0;
  size_t held = 0;
  for (const Existing& known : existing_)
    if (memories[known.place].buffer.use_count() == 1) held += known.bytes;
  return held > bytes;
}

BufferPtr Script::new_buffer(const Memory& memory) const {
  if (!Supplier::current() || memory.last_write < 0)
    return Buffer::for_array(*queue, memory.bytes, memory.kind, nullptr);
  const Array& written = step(memory.last_write).dst().array;
  const ArrayForm form{written.layout, written.dtype};
  return Buffer::for_array(*queue, memory.bytes, memory.kind, &form);
}

void Script::allocate(Memory& memory) const {
  if (!memory.buffer) memory.buffer = new_buffer(memory);
}

Array Script::array_of(const View& view) {
  Memory& memory = memories[view.memory];
  allocate(memory);
  return {memory.buffer, queue, memory.buffer->data() + (view.array.data - memory.start),
          view.array.layout, view.array.dtype};
}

// A segment is planned as one. It ends where no later Step has an operand in common with it, other
// than one that it broadcasts; so in a loop over many arrays the same few segments recur.
int Script::end_of_segment(int begin) const {
  int reach = begin;
  int end = begin;
  for (; end < std::ssize(steps) && steps[end].task < 0; ++end) {
    const Step own = step(end);
    const int64_t size = own.shape().product();
    if (end > reach && (end - begin >= kMostJoinedSteps || own.shape() != step(end - 1).shape() ||
                        (size > kMostJoinedOnHost && queue->device().is_host())))
      break;
    for (const View& view : own.views)
      if (view.memory != View::kIndex && (&view == &own.dst() || view.array.size() == size))
        reach = std::max(reach, memories[view.memory].last_use);
  }
  return end;
}

void Script::run_task(int index) {
  const Step own = step(index);
  const View* view = own.views.data();
  own.task->for_each_array([&](Operand& operand, Access) {
    const Array array = array_of(*view++);
    operand.data = array.data;
    operand.buffer = array.buffer.get();
  });
  const InterruptibleScope scope(steps[index].is_interruptible);
  own.task->submit_to(*queue);
}

void Script::run(bool may_use_plans) {
  for (Memory& memory : memories) memory.is_kept |= !memory.promise.expired();
  std::optional<MapList> list;
  if (may_use_plans && MapList::suits(*queue, steps.size())) list.emplace(queue);
  for (int begin = steps_done, end = 0; begin < std::ssize(steps); begin = end) {
    end = std::max(end_of_segment(begin), begin + 1);
    if (list && steps[begin].task >= 0) list->flush();
    if (steps[begin].task >= 0)
      run_task(begin);
    else if (may_use_plans)
      run_by_plan(*this, begin, end, list ? &*list : nullptr);
    else
      play(*this, begin, end);
    if (list && end == std::ssize(steps)) list->flush();
    if (!list || list->is_empty()) steps_done = end;
    for (size_t i = begin > 0 ? steps[begin - 1].views : 0; i < steps[end - 1].views; ++i)
      if (views[i].memory != View::kIndex && !memories[views[i].memory].is_needed_from(end))
        memories[views[i].memory].buffer = nullptr;
  }
  for (Memory& memory : memories)
    if (const auto promise = memory.promise.lock(); promise && promise->recording) allocate(memory);
}

void Script::clear() {
  steps.clear();
  steps_done = 0;
  promised_bytes = 0;
  views.clear();
  constants.clear();
  existing_.clear();
  existing_bytes_.clear();
  unchecked_bytes_ = 0;
  nodes_.clear();
  folds_.clear();
  tasks_.clear();
  memories.clear();
  queue = nullptr;
}

}  // namespace isthmus::fusion
