"""What each device says of itself, under SYCL's names."""

import functools
import json
import platform
import re
from typing import Any, Generic, TypeVar, cast

from isthmus import __version__, _core

T = TypeVar("T")

_ITEM_BYTES = {"char": 1, "short": 2, "int": 4, "long": 8, "float": 4, "double": 8, "half": 2}

# The host runs one element at a time on each thread: a work-group of one, with no local memory.
_HOST = {
    "platform_name": "Isthmus host",
    "platform_vendor": "Isthmus",
    "platform_version": f"Isthmus {__version__} on {platform.machine()}",
    "max_work_group_size": 1,
    "max_work_item_sizes": [1, 1, 1],
    "max_num_sub_groups": 1,
    "sub_group_sizes": [1],
    **dict.fromkeys(["fp16", "atomic64", "queue_profiling", "host_debuggable"], True),
    **{
        f"usm_{kind}_allocations": True
        for kind in ("device", "host", "shared", "system", "atomic_host", "atomic_shared")
    },
}


@functools.cache
def facts_of(device: _core.Device) -> dict[str, Any]:
    """As in SYCL, what a device does not have is 0."""
    told = json.loads(_core.device_facts(device))
    vector_bytes = told.get("vector_bytes", 0)
    widths = {
        f"{which}_vector_width_{name}": max(vector_bytes // size, 1)
        for which in ("preferred", "native")
        for name, size in _ITEM_BYTES.items()
    }
    return {
        "vendor": "",
        "platform_name": device.backend,
        "platform_vendor": told.get("vendor", ""),
        "platform_version": device.driver_version,
        "max_work_item_sizes": [0, 0, 0],
        "sub_group_sizes": [],
        "max_mem_alloc_size": device.memory_bytes,
        "global_mem_cache_type": 2 if told.get("global_mem_cache_size") else 0,
        "fp64": device.has_float64,
        device.type: True,
        **widths,
        **(_HOST if device.backend == "host" else {}),
        **told,
    }


class Fact(Generic[T]):
    """A read-only attribute of a SyclDevice, which is looked up by its own name."""

    def __init__(self, kind: type[T]) -> None:
        self._kind: Any = kind

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = re.sub(r"^has_aspect_|(?<=^image)_", "", name)

    def __get__(self, device: Any, owner: type | None = None) -> T:
        if device is None:
            return cast(T, self)
        return cast(T, self._kind(facts_of(device._native).get(self._name, 0)))


class DeviceFacts:
    __slots__ = ()

    vendor = Fact(str)
    sub_group_sizes = Fact(list)
    sub_group_independent_forward_progress = Fact(bool)
    max_work_group_size = Fact(int)
    max_num_sub_groups = Fact(int)
    max_clock_frequency = Fact(int)
    profiling_timer_resolution = Fact(int)
    local_mem_size = Fact(int)
    max_mem_alloc_size = Fact(int)
    global_mem_cache_size = Fact(int)
    global_mem_cache_line_size = Fact(int)
    image_2d_max_width = Fact(int)
    image_2d_max_height = Fact(int)
    image_3d_max_width = Fact(int)
    image_3d_max_height = Fact(int)
    image_3d_max_depth = Fact(int)
    max_read_image_args = Fact(int)
    max_write_image_args = Fact(int)
    preferred_vector_width_char = Fact(int)
    preferred_vector_width_short = Fact(int)
    preferred_vector_width_int = Fact(int)
    preferred_vector_width_long = Fact(int)
    preferred_vector_width_float = Fact(int)
    preferred_vector_width_double = Fact(int)
    preferred_vector_width_half = Fact(int)
    native_vector_width_char = Fact(int)
    native_vector_width_short = Fact(int)
    native_vector_width_int = Fact(int)
    native_vector_width_long = Fact(int)
    native_vector_width_float = Fact(int)
    native_vector_width_double = Fact(int)
    native_vector_width_half = Fact(int)

    is_cpu = has_aspect_cpu = Fact(bool)
    is_gpu = has_aspect_gpu = Fact(bool)
    is_accelerator = has_aspect_accelerator = Fact(bool)
    has_aspect_custom = Fact(bool)
    has_aspect_fp16 = Fact(bool)
    has_aspect_fp64 = Fact(bool)
    has_aspect_atomic64 = Fact(bool)
    has_aspect_image = Fact(bool)
    has_aspect_online_compiler = Fact(bool)
    has_aspect_online_linker = Fact(bool)
    has_aspect_queue_profiling = Fact(bool)
    has_aspect_usm_device_allocations = Fact(bool)
    has_aspect_usm_host_allocations = Fact(bool)
    has_aspect_usm_shared_allocations = Fact(bool)
    has_aspect_usm_system_allocations = Fact(bool)
    has_aspect_usm_atomic_host_allocations = Fact(bool)
    has_aspect_usm_atomic_shared_allocations = Fact(bool)
    has_aspect_host_debuggable = Fact(bool)
    has_aspect_emulated = Fact(bool)
    has_aspect_is_component = Fact(bool)
    has_aspect_is_composite = Fact(bool)
