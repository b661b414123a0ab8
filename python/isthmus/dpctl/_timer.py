"""SyclTimer."""

from __future__ import annotations

import timeit
from collections.abc import Callable
from typing import NamedTuple, Self

from isthmus import _core
from isthmus.dpctl._queue import SyclQueue


class HostDeviceDuration(NamedTuple):
    host_dt: float
    device_dt: float


class SyclTimer:
    """`with timer(queue):` adds that block's time on the host and on the queue to `dt`."""

    def __init__(
        self,
        host_timer: Callable[[], float] = timeit.default_timer,
        device_timer: str | None = None,
        time_scale: float = 1,
    ) -> None:
        if device_timer not in (None, "queue_barrier", "order_manager"):
            raise ValueError(
                f"device_timer must be 'queue_barrier' or 'order_manager', not {device_timer!r}."
            )
        self.timer = host_timer
        self.time_scale = time_scale
        self.queue: SyclQueue | None = None
        self._open: list[tuple[_core.Queue, _core.Event, float]] = []
        self._spans: list[tuple[_core.Event, _core.Event]] = []
        self._host_time = 0.0

    def __call__(self, queue: SyclQueue | None = None) -> Self:
        if not isinstance(queue, SyclQueue):
            raise TypeError(f"a timer takes a SyclQueue, not {type(queue).__name__}.")
        if not queue.has_enable_profiling:
            raise ValueError("the queue was not made with property='enable_profiling'.")
        self.queue = queue
        return self

    def __enter__(self) -> Self:
        queue = self(self.queue).queue
        assert queue is not None
        self._open.append((queue._native, queue._native.record(), self.timer()))
        return self

    def __exit__(self, *exception: object) -> None:
        queue, start, host_start = self._open.pop()
        self._host_time += self.timer() - host_start
        self._spans.append((start, queue.record()))

    @property
    def dt(self) -> HostDeviceDuration:
        """Waits for the work that was timed."""
        device_time = sum(end.seconds_since(start) for start, end in self._spans)
        return HostDeviceDuration(self._host_time * self.time_scale, device_time * self.time_scale)
