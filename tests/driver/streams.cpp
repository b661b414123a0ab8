#include "streams.h"

namespace isthmus::emulator {

bool Point::is_reached() const { return stream->done_ >= steps; }

// A step that waits for another stream only ever needs steps that were queued before it, so the
// recursion never comes back to a step that is running.
void Point::reach() const {
  while (!is_reached()) {
    const std::function<void()> step = std::move(stream->pending_.front());
    stream->pending_.pop_front();
    ++stream->done_;
    step();
  }
}

}  // namespace isthmus::emulator
