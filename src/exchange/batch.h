// Many conversions at once, so that small arrays bound for one device share a transfer.
#pragma once

#include "exchange/planner.h"

namespace isthmus {

class Batch {
 public:
  explicit Batch(bool blocking) : blocking_(blocking) {}

  // Plans at once, so an error belongs to this Source. A small transfer is put off until `finish`.
  void add(const Source& source, const Request& request);
  // The results, in the order of `add`. Those that shared a transfer share a Buffer.
  std::vector<Array> finish();

 private:
  struct Member {
    Source source;
    Placement placement;
    size_t position;
    int64_t offset;
  };
  struct Parcel {
    QueuePtr from;
    QueuePtr to;
    int64_t bytes = 0;
    std::vector<Member> members;
  };

  Parcel& parcel_for(const Source& source, const Placement& placement);
  void send(Parcel& parcel);

  bool blocking_;
  std::vector<Parcel> parcels_;
  std::vector<Array> results_;
};

}  // namespace isthmus
