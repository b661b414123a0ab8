// Where a thread stands in a reduction or a scan.
#pragma once

#include "backends/gpu/kernels/group.h"
#include "backends/gpu/kernels/program.h"

namespace isthmus::kernels {

template <class Index>
struct Post {
  Team team;
  Int32 lane, lanes;  // within the team
  Int32 slot, slots;  // of the team within the group
  Index block;        // the group's number among those of its part
  Index part;
  Index begin, end;  // the part's items
};

template <class Index>
ISTHMUS_INLINE Post<Index> find_post(Lines lines) {
  const Crew crew = lines.crew;
  const Int32 thread = thread_index();
  const Int32 lane_bits = crew.span_bits - crew.near_bits;
  Post<Index> post;
  post.team = {1 << crew.near_bits, 1 << crew.span_bits};
  post.lanes = 1 << lane_bits;
  post.lane = (thread >> crew.near_bits) & (post.lanes - 1);
  post.slots = kGroupSize >> lane_bits;
  post.slot = (thread >> crew.span_bits << crew.near_bits) + (thread & (post.team.nearest - 1));
  post.part = lines.parts == 1 ? 0 : group_index() / UInt32(lines.groups_per_part);
  post.block = Index(group_index()) - post.part * lines.groups_per_part;
  post.begin = post.part * Index(lines.items_per_part);
  post.end = post.part + 1 == lines.parts ? Index(lines.along.count)
                                          : post.begin + Index(lines.items_per_part);
  return post;
}

// The starts of the thread's lines: one item of the kept axes, or kCount of them.
template <int kCount, class Args>
ISTHMUS_INLINE Points<Args, kCount> find_homes(const Args& arguments,
                                               Post<typename Args::Index> post) {
  using Index = typename Args::Index;
  const AxisList kept = arguments.header.lines.kept;
  Indices<Args, kCount> indices;
  Points<Args, kCount> homes{};
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    indices.at[i] = (post.block * kCount + i) * post.slots + post.slot;
    homes.at[i].end = indices.at[i] < Index(kept.count);
  }
  advance(arguments, kept, indices, homes);
  return homes;
}

// The items `first`, `first + step` and so on of the thread's lines.
template <int kVector, int kItems, bool kOneAxis = false, bool kRagged = true, class Args,
          class Homes>
ISTHMUS_INLINE Points<Args, kItems> find_items(const Args& arguments, const Homes& homes,
                                               typename Args::Index first, Int32 step,
                                               typename Args::Index end) {
  Indices<Args, kItems> indices;
  Points<Args, kItems> points;
#pragma unroll
  for (int item = 0; item < kItems; ++item) {
    indices.at[item] = first + item * step;
    points.at[item] = homes.at[item % Homes::kCount];
  }
  AxisList along = arguments.header.lines.along;
  if (kOneAxis) along.end = along.first + 1;
  advance(arguments, along, indices, points);
#pragma unroll
  for (int item = 0; item < kItems; ++item)
    bound<kVector, kRagged>(arguments, !points.at[item].is_empty() && indices.at[item] < end,
                            points.at[item]);
  return points;
}

}  // namespace isthmus::kernels
