"""The current queue: where arrays and memory go when no device is named."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar

import isthmus
from isthmus import _core
from isthmus.dpctl import enum_types
from isthmus.dpctl._device import SyclDevice
from isthmus.dpctl._queue import SyclQueue, queue_object

# Each is called with the queue of a block, and what it returns is entered with that block.
nested_context_factories: list[Callable[[SyclQueue], AbstractContextManager[object]]] = []

_depth: ContextVar[int] = ContextVar("isthmus_dpctl_depth", default=0)
_global: list[_core.Queue] = []


def _as_queue(arg: SyclQueue | SyclDevice | str) -> SyclQueue:
    return arg if isinstance(arg, SyclQueue) else SyclQueue(arg)


def current_native_queue() -> _core.Queue:
    return _core.current_queue.get(None) or (_global[0] if _global else _core.Device().queue)


@contextmanager
def device_context(arg: SyclQueue | SyclDevice | str) -> Iterator[SyclQueue]:
    """Make new arrays and memory on a queue, in this thread or task. They outlive the block."""
    queue = _as_queue(arg)
    with ExitStack() as stack:
        stack.enter_context(isthmus.device_context(queue._native))
        stack.callback(_depth.reset, _depth.set(_depth.get() + 1))
        for factory in nested_context_factories:
            stack.enter_context(factory(queue))
        yield queue


def get_current_queue() -> SyclQueue:
    """That of the innermost block, else the global queue."""
    return queue_object(current_native_queue())


def set_global_queue(arg: SyclQueue | SyclDevice | str) -> None:
    """Replace the queue that is current outside any block, for isthmus.dpctl alone."""
    _global[:] = [_as_queue(arg)._native]


def get_num_activated_queues() -> int:
    return _depth.get()


def is_in_device_context() -> bool:
    return _depth.get() > 0


def get_current_backend() -> enum_types.backend_type:
    return get_current_queue().backend


def get_current_device_type() -> enum_types.device_type:
    return get_current_queue().sycl_device.device_type
