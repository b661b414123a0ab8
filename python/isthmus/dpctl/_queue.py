"""SyclQueue, and each device's cached one."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, NoReturn

from isthmus import _core
from isthmus.dpctl import enum_types
from isthmus.dpctl._device import SyclDevice, select
from isthmus.dpctl._errors import SyclKernelSubmitError, SyclQueueCreationError
from isthmus.dpctl._event import SyclEvent, as_events, record
from isthmus.dpctl._platform import SyclContext, is_capsule

_PROPERTIES = {"default": 0, "enable_profiling": 1, "in_order": 2}

_cached: dict[_core.Queue, SyclQueue] = {}


def _property_bits(given: Any) -> int:
    bits = 0
    for one in given if isinstance(given, list | tuple) else [given]:
        bit = _PROPERTIES.get(one) if isinstance(one, str) else one
        if not isinstance(bit, int) or not 0 <= bit <= 3:
            raise ValueError(f"{one!r} is not a queue's property. They are {list(_PROPERTIES)}.")
        bits |= bit
    return bits


def _device_named(args: tuple[Any, ...]) -> _core.Device:
    match args:
        case () | (str(),):
            return select(args[0] if args else None, SyclQueueCreationError)
        case (SyclDevice() as device,):
            return device._native
        case (SyclContext() as context, SyclDevice() as device):
            for member in context.get_devices():
                if member.filter_string == device.filter_string:
                    return member._native
            raise SyclQueueCreationError(f"{device.filter_string} is not in that context.")
    raise TypeError(
        "SyclQueue takes a filter string, a device, a capsule, or a context and a device."
    )


def _memory_of(obj: object) -> _core.Memory:
    memory = getattr(obj, "_native", None)
    if not isinstance(memory, _core.Memory):
        raise TypeError(f"expected a MemoryUSM object, not {type(obj).__name__}.")
    return memory


def _first_bytes(obj: Any, count: int) -> _core.Array:
    is_usm = isinstance(getattr(obj, "_native", None), _core.Memory)
    whole = _core.asarray(obj._native if is_usm else memoryview(obj).cast("B"))
    if not 0 <= count <= whole.size:
        raise ValueError(f"cannot copy {count} bytes with memory of {whole.size}.")
    return whole[:count]


class SyclQueue:
    """A new queue. Whatever its properties, it runs work in order and can time it."""

    __slots__ = ("__weakref__", "_native")
    __name__ = "SyclQueue"

    def __init__(self, *args: Any, property: Any = "default") -> None:
        bits = _property_bits(property)
        if len(args) == 1 and is_capsule(args[0]):
            self._native: _core.Queue = _core.take_capsule(args[0], "queue")
            return
        self._native = _core.Queue(_device_named(args))
        if bits:
            _core.set_queue_tag(self._native, bits)

    @property
    def sycl_device(self) -> SyclDevice:
        return SyclDevice(self._native.device)

    @property
    def sycl_context(self) -> SyclContext:
        return SyclContext(self.sycl_device)

    def get_sycl_device(self) -> SyclDevice:
        return self.sycl_device

    def get_sycl_context(self) -> SyclContext:
        return self.sycl_context

    @property
    def backend(self) -> enum_types.backend_type:
        return self.sycl_device.backend

    @property
    def name(self) -> str:
        return self.sycl_device.name

    @property
    def driver_version(self) -> str:
        return self.sycl_device.driver_version

    @property
    def is_in_order(self) -> bool:
        return bool(_core.queue_tag(self._native) & _PROPERTIES["in_order"])

    @property
    def has_enable_profiling(self) -> bool:
        return bool(_core.queue_tag(self._native) & _PROPERTIES["enable_profiling"])

    def print_device_info(self) -> None:
        self.sycl_device.print_device_info()

    def wait(self) -> None:
        self._native.wait()

    def _follow(self, events: Sequence[SyclEvent] | None) -> list[SyclEvent]:
        checked = [] if events is None else as_events(events)
        for event in checked:
            self._native.wait_for(event._end)
        return checked

    def submit_barrier(self, dependent_events: Sequence[SyclEvent] | None = None) -> SyclEvent:
        return SyclEvent._after(self._native, self._follow(dependent_events))

    def memcpy_async(
        self, dest: Any, src: Any, count: int, dEvents: Sequence[SyclEvent] | None = None
    ) -> SyclEvent:
        """Copy bytes between MemoryUSM objects or contiguous buffers."""
        ends = [_first_bytes(obj, operator.index(count)) for obj in (dest, src)]
        earlier = self._follow(dEvents)
        start = record(self._native)
        # An end that is on another device is not ordered by this queue.
        if any(end.device != self._native.device for end in ends):
            SyclEvent.wait_for(earlier)
        target, source = (
            _core.asarray(end, device=self._native) if end.device == self._native.device else end
            for end in ends
        )
        _core.copyto(target, source)
        if target.device != self._native.device:
            _core.synchronize(target)
        return SyclEvent._after(self._native, earlier, start)

    def memcpy(self, dest: Any, src: Any, count: int) -> None:
        self.memcpy_async(dest, src, count).wait()

    def prefetch(self, mem: object, count: int = 0) -> None:
        """A hint, which only waits: shared memory moves when it is touched."""
        _memory_of(mem).queue.wait()

    def mem_advise(self, mem: object, count: int, advice: int) -> None:
        """A hint, which only waits."""
        self.prefetch(mem, count)

    def submit(self, *args: object, **kwargs: object) -> NoReturn:
        raise SyclKernelSubmitError(
            "Isthmus does not launch dpctl's kernels. Give this queue's capsule to dpctl itself."
        )

    submit_async = submit

    def _submit_keep_args_alive(self, args: object, events: Sequence[SyclEvent]) -> SyclEvent:
        """Waits for the events, after which nothing has to be kept."""
        SyclEvent.wait_for(events)
        return self.submit_barrier()

    def addressof_ref(self) -> int:
        """A number for this object. It is no pointer to a SYCL one."""
        return id(self)

    def _get_capsule(self) -> object:
        return _core.make_capsule(self._native, "queue")

    def __eq__(self, other: object) -> bool:
        return other._native == self._native if isinstance(other, SyclQueue) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._native)

    def __repr__(self) -> str:
        bits = _core.queue_tag(self._native)
        names = [name for name in ("in_order", "enable_profiling") if bits & _PROPERTIES[name]]
        return f"<dpctl.SyclQueue at {id(self):#x}{f', property={names}' if names else ''}>"


def queue_object(native: _core.Queue) -> SyclQueue:
    """For a device's default queue, always the same one."""
    if (queue := _cached.get(native)) is not None:
        return queue
    queue = SyclQueue.__new__(SyclQueue)
    queue._native = native
    return (
        _cached.setdefault(native, queue) if native == _core.default_queue(native.device) else queue
    )


def get_device_cached_queue(key: SyclDevice | str | tuple[SyclContext, SyclDevice]) -> SyclQueue:
    """The queue that naming this device gives."""
    if isinstance(key, str):
        key = SyclDevice(key)
    if not isinstance(key, SyclDevice) and not (isinstance(key, tuple) and len(key) == 2):
        raise TypeError("the key is a SyclDevice, a filter string, or a context and a device.")
    return queue_object(
        _core.default_queue(_device_named(key if isinstance(key, tuple) else (key,)))
    )
