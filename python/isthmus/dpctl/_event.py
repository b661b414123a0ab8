"""SyclEvent."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from isthmus import _core
from isthmus.dpctl import enum_types
from isthmus.dpctl._platform import is_capsule

# The device's clock gives only differences, so times count from its first event.
_origins: dict[_core.Device, _core.Event] = {}


def record(queue: _core.Queue) -> _core.Event:
    if queue.device not in _origins:
        _origins[_core.default_queue(queue.device).device] = origin = queue.record()
        return origin
    return queue.record()


def as_events(events: Any) -> list[SyclEvent]:
    if not isinstance(events, Sequence) or not all(isinstance(e, SyclEvent) for e in events):
        raise TypeError(f"expected a sequence of SyclEvents, not {type(events).__name__}.")
    return list(events)


class SyclEvent:
    """The end of some work on a queue. By default, of none."""

    __slots__ = ("_end", "_start", "_waits_for")
    __name__ = "SyclEvent"

    def __init__(self, arg: object = None) -> None:
        if arg is not None and not is_capsule(arg):
            raise TypeError(f"SyclEvent takes None or a capsule, not {type(arg).__name__}.")
        self._end: _core.Event = (
            record(_core.Device("cpu").queue) if arg is None else _core.take_capsule(arg, "event")
        )
        self._start = self._end
        self._waits_for: list[SyclEvent] = []

    @classmethod
    def _after(
        cls, queue: _core.Queue, waits_for: list[SyclEvent], start: _core.Event | None = None
    ) -> SyclEvent:
        event = cls.__new__(cls)
        event._end = record(queue)
        event._start = start or event._end
        # Finished ones are left out, so that a chain of events does not grow for ever.
        event._waits_for = [earlier for earlier in waits_for if not earlier._end.done]
        return event

    def wait(self) -> None:
        self._end.wait()
        self._waits_for = []

    @staticmethod
    def wait_for(event: SyclEvent | Sequence[SyclEvent]) -> None:
        for one in as_events([event] if isinstance(event, SyclEvent) else event):
            one.wait()

    @property
    def execution_status(self) -> enum_types.event_status_type:
        return enum_types.event_status_type["complete" if self._end.done else "submitted"]

    @property
    def backend(self) -> enum_types.backend_type:
        return enum_types.backend_type[self._end.device.backend]

    def get_wait_list(self) -> list[SyclEvent]:
        return list(self._waits_for)

    @property
    def profiling_info_start(self) -> int:
        """In nanoseconds of the device's clock."""
        return round(1e9 * self._start.seconds_since(_origins[self._end.device]))

    profiling_info_submit = profiling_info_start

    @property
    def profiling_info_end(self) -> int:
        return self.profiling_info_start + round(1e9 * self._end.seconds_since(self._start))

    def addressof_ref(self) -> int:
        """A number for this object. It is no pointer to a SYCL one."""
        return id(self)

    def _get_capsule(self) -> object:
        return _core.make_capsule(self._end, "event")

    def __repr__(self) -> str:
        return f"<dpctl.SyclEvent at {id(self):#x}>"
