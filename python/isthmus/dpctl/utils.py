"""dpctl's helpers for libraries."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from isthmus import _core
from isthmus._core import ExecutionPlacementError
from isthmus.dpctl._device import SyclDevice
from isthmus.dpctl._event import SyclEvent
from isthmus.dpctl._queue import SyclQueue

__all__ = [
    "ExecutionPlacementError",
    "SequentialOrderManager",
    "get_coerced_usm_type",
    "get_execution_queue",
    "intel_device_info",
    "onetrace_enabled",
    "validate_usm_type",
]

_USM_TYPES = ("device", "shared", "host")  # the strongest first


def _check_sequence(items: object) -> None:
    if not isinstance(items, list | tuple):
        raise TypeError(f"expected a list or a tuple, not {type(items).__name__}.")


def get_execution_queue(qs: Sequence[object], /) -> SyclQueue | None:
    """The first queue if all are equal, else None."""
    _check_sequence(qs)
    if (
        qs
        and isinstance(qs[0], SyclQueue)
        and all(isinstance(q, SyclQueue) and q == qs[0] for q in qs)
    ):
        return qs[0]
    return None


def get_coerced_usm_type(usm_types: Sequence[object], /) -> str | None:
    """The strongest, or None if there is none or one is no USM type."""
    _check_sequence(usm_types)
    if not all(isinstance(one, str) and one in _USM_TYPES for one in usm_types):
        return None
    return next((kind for kind in _USM_TYPES if kind in usm_types), None)


def validate_usm_type(usm_type: object, /, *, allow_none: bool = True) -> None:
    if usm_type is None and allow_none:
        return
    if not isinstance(usm_type, str):
        raise TypeError(f"usm_type takes a string, not {type(usm_type).__name__}.")
    if usm_type not in _USM_TYPES:
        raise ValueError(f"usm_type must be one of {_USM_TYPES}, not {usm_type!r}.")


class _QueueOrder:
    """A queue runs work in order, so one event at its end stands for all that is pending."""

    num_host_task_events = 0

    def __init__(self, queue: SyclQueue) -> None:
        self._queue = queue

    @property
    def submitted_events(self) -> list[SyclEvent]:
        end = self._queue.submit_barrier()
        return [] if end._end.done else [end]

    @property
    def num_submitted_events(self) -> int:
        return len(self.submitted_events)

    @property
    def host_task_events(self) -> list[SyclEvent]:
        return []

    def add_event_pair(
        self,
        host_task_ev: SyclEvent | Sequence[SyclEvent],
        comp_ev: SyclEvent | Sequence[SyclEvent],
    ) -> None:
        for events in (host_task_ev, comp_ev):
            self._queue._follow([events] if isinstance(events, SyclEvent) else events)

    def wait(self) -> None:
        self._queue.wait()


class _QueueOrders:
    def __getitem__(self, queue: SyclQueue) -> _QueueOrder:
        if not isinstance(queue, SyclQueue):
            raise TypeError(f"expected a SyclQueue, not {type(queue).__name__}.")
        return _QueueOrder(queue)

    def clear(self) -> None:
        _core.synchronize()


SequentialOrderManager = _QueueOrders()


def intel_device_info(dev: SyclDevice, /) -> dict[str, int]:
    """Empty: Isthmus does not ask for Intel's extended descriptors."""
    if not isinstance(dev, SyclDevice):
        raise TypeError(f"expected a SyclDevice, not {type(dev).__name__}.")
    return {}


@contextmanager
def onetrace_enabled() -> Iterator[None]:
    """Let Intel's onetrace collect inside the block."""
    if "onetrace_tool" not in os.environ.get("LD_PRELOAD", ""):
        warnings.warn(
            "onetrace is not loaded, so nothing is collected.", RuntimeWarning, stacklevel=3
        )
    before = os.environ.get("PTI_ENABLE_COLLECTION")
    os.environ["PTI_ENABLE_COLLECTION"] = "1"
    try:
        yield
    finally:
        if before is None:
            del os.environ["PTI_ENABLE_COLLECTION"]
        else:
            os.environ["PTI_ENABLE_COLLECTION"] = before
