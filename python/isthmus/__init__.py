"""Isthmus: any array to any library, layout and device, at the speed of the memory.

Importing it imports no array library, and starts no driver and no thread.
"""

from isthmus._contexts import device_context, pinned
from isthmus._core import DTYPES as _DTYPES
from isthmus._core import (
    Array,
    CopyRequiredError,
    Device,
    DType,
    Event,
    ExecutionPlacementError,
    Flags,
    Memory,
    MemoryStats,
    Queue,
    arange,
    as_usm_memory,
    asarray,
    astype,
    broadcast_to,
    copyto,
    devices,
    empty,
    empty_cache,
    from_dlpack,
    full,
    get_num_threads,
    memory_stats,
    ones,
    permute_dims,
    reshape,
    set_num_threads,
    shares_memory,
    synchronize,
    zeros,
)
from isthmus._crossing import Explanation, explain, to, tree_to
from isthmus._peers import register_library

__version__ = "0.1.0"

bool = _DTYPES["bool"]
int8 = _DTYPES["int8"]
int16 = _DTYPES["int16"]
int32 = _DTYPES["int32"]
int64 = _DTYPES["int64"]
uint8 = _DTYPES["uint8"]
uint16 = _DTYPES["uint16"]
uint32 = _DTYPES["uint32"]
uint64 = _DTYPES["uint64"]
float8_e4m3fn = _DTYPES["float8_e4m3fn"]
float8_e5m2 = _DTYPES["float8_e5m2"]
bfloat16 = _DTYPES["bfloat16"]
float16 = _DTYPES["float16"]
float32 = _DTYPES["float32"]
float64 = _DTYPES["float64"]
complex64 = _DTYPES["complex64"]
complex128 = _DTYPES["complex128"]

__all__ = [
    "Array",
    "CopyRequiredError",
    "DType",
    "Device",
    "Event",
    "ExecutionPlacementError",
    "Explanation",
    "Flags",
    "Memory",
    "MemoryStats",
    "Queue",
    "arange",
    "as_usm_memory",
    "asarray",
    "astype",
    "bfloat16",
    "bool",
    "broadcast_to",
    "complex64",
    "complex128",
    "copyto",
    "device_context",
    "devices",
    "empty",
    "empty_cache",
    "explain",
    "float8_e4m3fn",
    "float8_e5m2",
    "float16",
    "float32",
    "float64",
    "from_dlpack",
    "full",
    "get_num_threads",
    "int8",
    "int16",
    "int32",
    "int64",
    "memory_stats",
    "ones",
    "permute_dims",
    "pinned",
    "register_library",
    "reshape",
    "set_num_threads",
    "shares_memory",
    "synchronize",
    "to",
    "tree_to",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "zeros",
]
