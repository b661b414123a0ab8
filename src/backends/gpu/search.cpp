#include "backends/gpu/dispatch.h"
#include "backends/gpu/execute.h"
#include "backends/gpu/selection_families.h"

namespace isthmus::gpu {

void execute(GpuQueue& queue, const SearchTask& task) {
  const Kernel search(queue.gpu(), {&kSearch, {task.values.dtype}});
  const Claims claims(queue, task);
  search.launch(queue, divide_up(task.size, kItemsPerGroup), 0,
                {task.dst.data, task.sorted.data, task.values.data},
                kernels::SearchArguments{task.length, task.size, task.right});
}

}  // namespace isthmus::gpu
