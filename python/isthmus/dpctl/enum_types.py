"""dpctl's enumerations, with one more back end: the host."""

from enum import Enum

__all__ = ["backend_type", "device_type", "event_status_type", "global_mem_cache_type"]

backend_type = Enum("backend_type", ["all", "cuda", "hip", "level_zero", "opencl", "host"])
device_type = Enum("device_type", ["all", "accelerator", "automatic", "cpu", "custom", "gpu"])
event_status_type = Enum(
    "event_status_type", ["unknown_status", "submitted", "running", "complete"]
)
global_mem_cache_type = Enum(
    "global_mem_cache_type", ["indeterminate", "none", "read_only", "read_write"]
)
