"""The stored form of arrays and types.

Pickles name `load_array` and `load_dtype`, so this module and those functions keep their names, and
open every format version, for good. docs/devices.md describes the format.
"""

import copy
import math
import pickle
import sys
from typing import Any

from isthmus import _core

FORMAT_VERSION = 1


def reduce_dtype(name: str) -> tuple[Any, ...]:
    return load_dtype, (name,)


def load_dtype(name: str) -> _core.DType:
    if name not in _core.DTYPES:
        raise pickle.UnpicklingError(f"this Isthmus has no type {name!r}. Upgrade it.")
    return _core.DTYPES[name]


def reduce_array(array: _core.Array, protocol: int) -> tuple[Any, ...]:
    is_fortran = array.flags.f_contiguous and not array.flags.c_contiguous
    rows = _core.asarray(array.T if is_fortran else array, device="cpu", order="C")
    data = _core.reshape(rows, -1).view("uint8").data
    header = {
        "dtype": array.dtype.name,
        "shape": array.shape,
        "order": "F" if is_fortran else "C",
        "byte_order": sys.byteorder,
        "device": array.device.filter_string,
        "usm_type": array.usm_type,
    }
    payload = pickle.PickleBuffer(data) if protocol >= 5 else bytes(data)
    arguments = (FORMAT_VERSION, type(array), header, payload)
    return load_array, arguments, getattr(array, "__dict__", None) or None


def _device_for(stored: str) -> _core.Device:
    try:
        return _core.Device(stored)
    except (RuntimeError, ValueError) as error:
        if (queue := _core.current_queue.get(None)) is not None:
            return queue.device
        raise RuntimeError(
            f"the array was stored from {stored}, which is absent. Load it inside `with "
            f"isthmus.device_context('cpu'):` to put it there instead. ({error})"
        ) from None


def load_array(version: int, *stored: Any) -> _core.Array:
    if version != FORMAT_VERSION:
        raise pickle.UnpicklingError(
            f"the array is stored in format {version}, and this Isthmus reads format "
            f"{FORMAT_VERSION}. Upgrade it."
        )
    cls, header, payload = stored
    dtype, shape = load_dtype(header["dtype"]), header["shape"]
    data = _core.asarray(memoryview(payload).cast("B"))
    if data.size != math.prod(shape) * dtype.itemsize or header["byte_order"] != sys.byteorder:
        raise pickle.UnpicklingError(
            f"{data.size} {header['byte_order']}-endian bytes are not {dtype} of shape {shape} on "
            "this machine."
        )
    values = data.view(dtype)
    values = values.reshape(shape[::-1]).T if header["order"] == "F" else values.reshape(shape)
    device = _device_for(header["device"])
    return _as_class(
        cls, _core.asarray(values, device=device, usm_type=header["usm_type"], copy=True)
    )


def clone_array(array: _core.Array, memo: dict[int, Any] | None) -> _core.Array:
    """`copy.copy`, or with a memo `copy.deepcopy`: the elements never leave their device."""
    twin = _as_class(type(array), array.copy("K"))
    if attributes := getattr(array, "__dict__", None):
        if memo is not None:
            memo[id(array)] = twin
        twin.__dict__.update(attributes if memo is None else copy.deepcopy(attributes, memo))
    return twin


def _as_class(cls: type[_core.Array], values: _core.Array) -> _core.Array:
    array = cls.__new__(cls)
    _core.Array.__init__(array, values)
    return array
