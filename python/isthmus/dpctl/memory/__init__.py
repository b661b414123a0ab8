"""Untyped memory of the three USM kinds."""

from isthmus.dpctl._errors import USMAllocationError
from isthmus.dpctl.memory._memory import (
    MemoryUSMDevice,
    MemoryUSMHost,
    MemoryUSMShared,
    as_usm_memory,
)

__all__ = [
    "MemoryUSMDevice",
    "MemoryUSMHost",
    "MemoryUSMShared",
    "USMAllocationError",
    "as_usm_memory",
]
