"""DLPack's names for devices, and from_dlpack."""

from enum import IntEnum
from typing import Any

import isthmus as ix
from isthmus.dpctl._device import SyclDevice
from isthmus.dpctl._selection import get_devices
from isthmus.dpctl.tensor._array import adopt, usm_ndarray
from isthmus.dpctl.tensor._device import queue_for


class DLPackCreationError(Exception):
    """Kept for programs that catch it. A refused export raises BufferError."""


class DLDeviceType(IntEnum):
    kDLCPU = 1
    kDLCUDA = 2
    kDLCUDAHost = 3
    kDLOpenCL = 4
    kDLVulkan = 7
    kDLMetal = 8
    kDLVPI = 9
    kDLROCM = 10
    kDLROCMHost = 11
    kDLCUDAManaged = 13
    kDLOneAPI = 14
    kDLWebGPU = 15
    kDLHexagon = 16
    kDLMAIA = 17


def sycl_device_to_dldevice(dev: SyclDevice) -> tuple[DLDeviceType, int]:
    """DLPack's pair for a device: kDLCPU, kDLCUDA or kDLOneAPI, as other libraries number it."""
    if not isinstance(dev, SyclDevice):
        raise TypeError(f"expected a SyclDevice, not {type(dev).__name__}.")
    kind, number = ix._core.dlpack_location(dev._native)
    return DLDeviceType(kind), number


def dldevice_to_sycl_device(dl_dev: tuple[Any, ...]) -> SyclDevice:
    if not isinstance(dl_dev, tuple):
        raise TypeError(f"expected a tuple, not {type(dl_dev).__name__}.")
    pair = (DLDeviceType.kDLCPU, *dl_dev[1:]) if dl_dev[:1] == ("kDLCPU",) else dl_dev
    for device in [SyclDevice("cpu")] if pair == (1, 0) else get_devices():
        if sycl_device_to_dldevice(device) == pair:
            return device
    raise ValueError(f"there is no DLPack device {dl_dev}.")


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> usm_ndarray:
    """Any library's array, without a copy unless an argument takes one."""
    if not hasattr(x, "__dlpack__") or not hasattr(x, "__dlpack_device__"):
        raise TypeError(f"{type(x).__name__} lacks __dlpack__ or __dlpack_device__.")
    if isinstance(device, tuple):
        device = dldevice_to_sycl_device(device)
    return adopt(ix.from_dlpack(x, device=None if device is None else queue_for(device), copy=copy))
