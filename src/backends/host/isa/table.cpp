// The one symbol that each instruction set's shared object exports.
#include "backends/host/isa/loops.h"

namespace isthmus::host::isa {

extern "C" [[gnu::visibility("default")]] constexpr LoopTable isthmus_host_loops = {
    .version = LoopTable::kVersion,
    .move = move,
    .stream = stream,
    .fence = fence,
    .fill = fill,
    .transpose = transpose,
#if defined(ISTHMUS_HAS_BYTE_SHUFFLE)
    .shuffle = shuffle,
#endif
    .find_cast = find_cast,
    .ramp_int64 = ramp_int64,
    .ramp_float64 = ramp_float64,
};

}  // namespace isthmus::host::isa
