"""What libraries on top of dpctl do with `__sycl_usm_array_interface__`. It needs no SYCL.

Usage: python library_helpers.py [filter string]
"""

import sys
from typing import Any

import numpy as np

import isthmus.dpctl as dpctl
import isthmus.dpctl.memory as dpm
import isthmus.dpctl.tensor as dpt


def find_usm(obj: Any) -> Any:
    """The USM memory of an object or of its base, or None."""
    for candidate in (obj, getattr(obj, "base", None)):
        try:
            return dpm.as_usm_memory(candidate)
        except ValueError:
            continue
    return None


def describe(obj: Any) -> str:
    interface = obj.__sycl_usm_array_interface__
    dtype = np.dtype(interface["typestr"])
    return f"{dtype} of shape {interface['shape']} and strides {interface['strides']}"


class Element:
    """One element of a matrix, addressed by editing a copy of its dictionary."""

    def __init__(self, matrix: Any, row: int, column: int) -> None:
        self._keep_alive = matrix
        interface = matrix.__sycl_usm_array_interface__
        strides = interface["strides"] or (interface["shape"][1], 1)
        interface["offset"] += row * strides[0] + column * strides[1]
        interface.update(shape=(1,), strides=None)
        self.__sycl_usm_array_interface__ = interface

    def read(self) -> Any:
        typestr = self.__sycl_usm_array_interface__["typestr"]
        return dpm.as_usm_memory(self).copy_to_host().view(typestr)[0]


def to_host(*inputs: Any) -> list[Any]:
    """NumPy arrays for USM inputs, which must be on one device."""
    arrays = [dpt.asarray(one) for one in inputs]
    if len({array.sycl_device for array in arrays}) > 1:
        raise dpctl.utils.ExecutionPlacementError("the inputs are on several devices")
    return [dpt.asnumpy(array) for array in arrays]


def main(device: str) -> None:
    with dpctl.device_context(device):
        matrix = dpt.reshape(dpt.arange(12, dtype="i4"), (3, 4))[::-1, 1::2]
        shared = dpm.MemoryUSMShared(32)
    on_shared = np.ndarray(4, "f8", buffer=shared)

    for name, obj in {"matrix": matrix, "on_shared": on_shared, "ordinary": np.ones(4)}.items():
        memory = find_usm(obj)
        print(f"{name}: {'not USM' if memory is None else memory.get_usm_type()}")
    print(describe(matrix))
    print(f"element (0, 1) is {Element(matrix, 0, 1).read()}")
    print(f"on the host: {[a.tolist() for a in to_host(matrix, Element(matrix, 2, 0))]}")
    for other in dpctl.get_devices():
        if other != matrix.sycl_device:
            try:
                to_host(matrix, dpt.ones(1, dtype="i4", device=other))
            except dpctl.utils.ExecutionPlacementError as error:
                print(f"with {other.filter_string}: {error}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "cpu")
