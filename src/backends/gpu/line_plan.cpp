#include "backends/gpu/line_plan.h"

#include <cstdlib>

#include "core/error.h"

namespace isthmus::gpu {

using kernels::kGroupSize;

LinePlan::LinePlan(ProgramLaunch& launch, int kept, const Operand* leader)
    : launch_(launch), leader_(launch.is_tiny() ? nullptr : leader) {
  const Dims& shape = launch.shape();
  for (int axis = shape.size() - 1; axis >= 0; --axis)
    (axis < kept ? kept_axes : line_axes).push_back(axis);
  const int nearest = leader_ ? nearest_axis(shape, *leader_) : -1;
  if (nearest < 0) return;
  for (Dims* axes : {&kept_axes, &line_axes})
    std::ranges::sort(*axes, {}, [&](int64_t axis) { return std::pair(distance(axis), -axis); });

  launch.vector_axis = nearest;
  if (nearest < kept) course = kernels::kAcross;
  if (distance(nearest) > 1) return;
  launch.vector = std::min(launch.longest_vector(nearest), ceil_power(shape[nearest]));
  if (course == kernels::kAcross) launch.vector = std::min(launch.vector, tuning::kMostLines);
}

// An axis along which the leader does not move comes last.
int64_t LinePlan::distance(int64_t axis) const {
  const int64_t stride = launch_.shape()[axis] > 1 ? leader_->strides[axis] : 0;
  return stride == 0 ? INT64_MAX : std::abs(stride);
}

void LinePlan::list_axes(bool in_order) {
  if (in_order) std::ranges::sort(line_axes, std::greater());
  for (const int64_t axis : kept_axes) launch_.add_axis(axis);
  lines.kept = launch_.end_list();
  for (const int64_t axis : line_axes) launch_.add_axis(axis);
  lines.along = launch_.end_list();
}

// How many items of different lines lie nearer in memory than two items of one.
int64_t LinePlan::lines_side_by_side() const {
  if (!leader_) return 1;
  int64_t step = INT64_MAX;
  for (const int64_t axis : line_axes)
    if (launch_.items_along(axis) > 1) step = std::min(step, distance(axis));
  int64_t count = 1;
  for (const int64_t axis : kept_axes)
    if (distance(axis) < step) count *= launch_.items_along(axis);
  return count;
}

void LinePlan::share(const tuning::Sharing& sharing) {
  const bool apart = course == kernels::kApart;
  const int64_t per_lane = apart ? 1 : launch_.items;
  const int64_t most_lanes = ceil_power(divide_up(lines.along.count, per_lane));

  // A sub-group reads one stretch of memory. Teams grow beyond that only to fill the device.
  int64_t near = apart ? 1 : std::min(ceil_power(lines_side_by_side()), tuning::kRunOfThreads);
  int64_t lanes = std::min(most_lanes, tuning::kRunOfThreads / near);
  const auto count_groups = [&] {
    return divide_up(lines.kept.count, kGroupSize / lanes * (launch_.items / per_lane));
  };
  for (; lanes < most_lanes && count_groups() < sharing.groups; lanes *= 2) {
    if (near * lanes < kGroupSize) continue;
    if (near <= sharing.shortest_run) break;
    near /= 2;
  }
  const int64_t groups = count_groups();
  if (groups > INT32_MAX)
    fail(ValueError, "{} results are more than one kernel can make. Work in parts.",
         lines.kept.count);

  const int64_t round = lanes * per_lane;
  const int64_t rounds = divide_up(lines.along.count, round);
  int64_t rounds_per_part = rounds;
  if (!launch_.is_tiny() && groups < sharing.fewest_whole && rounds >= tuning::kFewestRoundsToCut)
    rounds_per_part =
        std::max(divide_up(rounds, sharing.parted_groups / groups), tuning::kFewestRoundsInPart);
  lines.crew = {log2_of(near), log2_of(near * lanes)};
  lines.groups_per_part = groups;
  lines.parts = divide_up(rounds, rounds_per_part);
  lines.items_per_part = rounds_per_part * round;
}

}  // namespace isthmus::gpu
