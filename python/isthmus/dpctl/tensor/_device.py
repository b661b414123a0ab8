"""The Array API's device object, and the keywords that say where an array goes."""

from __future__ import annotations

from typing import Any

from isthmus import _core
from isthmus.dpctl._current import current_native_queue
from isthmus.dpctl._device import SyclDevice
from isthmus.dpctl._platform import SyclContext
from isthmus.dpctl._queue import SyclQueue, queue_object


class Device:
    """A queue, as an array's `device`. It equals that queue."""

    __slots__ = ("sycl_queue",)
    sycl_queue: SyclQueue

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise TypeError("a Device is made by Device.create_device.")

    @classmethod
    def create_device(cls, device: Any = None) -> Device:
        made = cls.__new__(cls)
        made.sycl_queue = (
            device if isinstance(device, SyclQueue) else queue_object(queue_for(device))
        )
        return made

    @property
    def sycl_context(self) -> SyclContext:
        return self.sycl_queue.sycl_context

    @property
    def sycl_device(self) -> SyclDevice:
        return self.sycl_queue.sycl_device

    def wait(self) -> None:
        self.sycl_queue.wait()

    def print_device_info(self) -> None:
        self.sycl_queue.print_device_info()

    def _get_capsule(self) -> object:
        return self.sycl_queue._get_capsule()

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Device | SyclQueue):
            return queue_for(other) == self.sycl_queue._native
        return NotImplemented

    def __hash__(self) -> int:
        return hash(self.sycl_queue)

    def __repr__(self) -> str:
        return f"Device({self.sycl_device.filter_string})"


def queue_for(
    device: Any, sycl_queue: SyclQueue | None = None, default: _core.Queue | None = None
) -> _core.Queue:
    if sycl_queue is not None:
        if not isinstance(sycl_queue, SyclQueue):
            raise TypeError(f"sycl_queue takes a SyclQueue, not {type(sycl_queue).__name__}.")
        if device is not None and queue_for(device) != sycl_queue._native:
            raise TypeError("device and sycl_queue name different queues. Pass only one.")
        return sycl_queue._native
    if device is None:
        return default or current_native_queue()
    if isinstance(device, Device):
        return device.sycl_queue._native
    if isinstance(device, SyclQueue):
        return device._native
    if isinstance(device, str | SyclDevice):
        return SyclDevice(device)._native.queue
    return _core.Device(device).queue
