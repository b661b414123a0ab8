"""dpctl 0.21's names, over Isthmus's devices. docs/dpctl.md lists the differences."""

from isthmus.dpctl import enum_types, memory, program, tensor, utils
from isthmus.dpctl._current import (
    device_context,
    get_current_backend,
    get_current_device_type,
    get_current_queue,
    get_num_activated_queues,
    is_in_device_context,
    nested_context_factories,
    set_global_queue,
)
from isthmus.dpctl._device import SyclDevice
from isthmus.dpctl._errors import (
    SyclContextCreationError,
    SyclDeviceCreationError,
    SyclKernelInvalidRangeError,
    SyclKernelSubmitError,
    SyclQueueCreationError,
    SyclSubDeviceCreationError,
)
from isthmus.dpctl._event import SyclEvent
from isthmus.dpctl._platform import SyclContext, SyclPlatform, get_platforms, lsplatform
from isthmus.dpctl._queue import SyclQueue, get_device_cached_queue
from isthmus.dpctl._selection import (
    get_composite_devices,
    get_devices,
    get_num_devices,
    has_accelerator_devices,
    has_cpu_devices,
    has_gpu_devices,
    select_accelerator_device,
    select_cpu_device,
    select_default_device,
    select_device_with_aspects,
    select_gpu_device,
)
from isthmus.dpctl._timer import SyclTimer
from isthmus.dpctl.enum_types import (
    backend_type,
    device_type,
    event_status_type,
    global_mem_cache_type,
)

# The release of dpctl whose surface this is, since programs compare it.
__version__ = "0.21.1"

__all__ = [
    "SyclContext",
    "SyclContextCreationError",
    "SyclDevice",
    "SyclDeviceCreationError",
    "SyclEvent",
    "SyclKernelInvalidRangeError",
    "SyclKernelSubmitError",
    "SyclPlatform",
    "SyclQueue",
    "SyclQueueCreationError",
    "SyclSubDeviceCreationError",
    "SyclTimer",
    "backend_type",
    "device_context",
    "device_type",
    "enum_types",
    "event_status_type",
    "get_composite_devices",
    "get_current_backend",
    "get_current_device_type",
    "get_current_queue",
    "get_device_cached_queue",
    "get_devices",
    "get_num_activated_queues",
    "get_num_devices",
    "get_platforms",
    "global_mem_cache_type",
    "has_accelerator_devices",
    "has_cpu_devices",
    "has_gpu_devices",
    "is_in_device_context",
    "lsplatform",
    "memory",
    "nested_context_factories",
    "program",
    "select_accelerator_device",
    "select_cpu_device",
    "select_default_device",
    "select_device_with_aspects",
    "select_gpu_device",
    "set_global_queue",
    "tensor",
    "utils",
]
