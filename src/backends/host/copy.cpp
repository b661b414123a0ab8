#include "backends/host/copy.h"

#include "backends/host/copy_job.h"
#include "backends/host/instruction_set.h"
#include "backends/host/traffic.h"

namespace isthmus::host {
namespace {

bool suits_rows(const CopyJob& job, int64_t count) {
  const Axis& row = job.axes.back();
  const bool vectorises = row.dst == job.dst_size && (row.src == job.src_size || row.src == 0);
  const int64_t row_bytes = row.length * job.dst_size;
  if (vectorises && row_bytes >= (job.prefetching ? 8192 : 256)) return true;
  if (vectorises && job.axes.size() == 1) return true;

  // In cycles: is the whole copy over before a plan for blocks would be ready?
  constexpr int64_t kPlanning = 1000;
  const int64_t per_row = !vectorises ? (job.cast ? 60 : 25) : job.cast || row.src == 0 ? 20 : 3;
  return count < kPlanning * 16 &&
         count / row.length * per_row + (vectorises ? 0 : count) < kPlanning;
}

}  // namespace

void copy(const CopyTask& task, CopyOptions options) {
  CopyJob job;
  job.loops = &loops();
  job.dst = task.dst.data;
  job.src = task.src.data;
  job.dst_size = itemsize(task.dst.dtype);
  job.src_size = itemsize(task.src.dtype);
  const bool keeps_bytes = task.dst.dtype == task.src.dtype
                               ? task.dst.dtype != DType::Bool
                               : is_integer(task.dst.dtype) && is_integer(task.src.dtype) &&
                                     job.dst_size == job.src_size;
  job.cast = keeps_bytes ? nullptr : job.loops->find_cast(task.dst.dtype, task.src.dtype);

  int64_t count = 1;
  int64_t distinct_sources = 1;
  for (int i = 0; i < task.shape.size(); ++i) {
    if (task.shape[i] == 1) continue;
    job.axes.push_back(
        {task.shape[i], task.dst.strides[i] * job.dst_size, task.src.strides[i] * job.src_size});
    count *= task.shape[i];
    if (task.src.strides[i] != 0) distinct_sources *= task.shape[i];
  }
  if (job.axes.empty()) job.axes.push_back({1, job.dst_size, job.src_size});

  const int64_t touched = count * job.dst_size + distinct_sources * job.src_size;
  job.threads = threads_worth_using(touched, options.max_threads);
  job.streaming = options.stores == Stores::Auto ? is_worth_streaming(touched)
                                                 : options.stores == Stores::Streaming;
  job.prefetching = job.streaming || is_worth_prefetching(touched);
  suits_rows(job, count) ? copy_by_rows(job) : copy_by_blocks(job);
}

}  // namespace isthmus::host
