// The host back end: one Device, whose Queues run each Task before `submit` returns.
#pragma once

#include "core/device.h"

namespace isthmus::host {

Backend& backend();

}  // namespace isthmus::host
