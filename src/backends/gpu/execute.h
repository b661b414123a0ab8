// Queue::submit, for each kind of Task.
#pragma once

#include "backends/gpu/gpu_queue.h"

namespace isthmus::gpu {

void execute(GpuQueue& queue, const CopyTask& task);
void execute(GpuQueue& queue, const FillTask& task);
void execute(GpuQueue& queue, const RampTask& task);

}  // namespace isthmus::gpu
