"""Tensors that leave a DataLoader's worker by handle, in memory that is used again.

A new page of shared memory costs about ten times as much as filling it, so a worker keeps the
blocks that it has lent. The kernel tells it when one is free: each loan is a new open file
description with a shared `flock`, which lasts while any process or message holds that description.
"""

from __future__ import annotations

import contextlib
import fcntl
import math
import mmap
import sys
import threading
from typing import Any

from isthmus import _core
from isthmus._runtime.forks import forks_held_off
from isthmus._runtime.imports import load

_SMALLEST_KEPT = 128 << 10
# A block is freed once so many other blocks have been lent, which also bounds the pool's size.
_MOST_IDLE_LOANS = 64


class _Block:
    def __init__(self, capacity: int) -> None:
        self._file = open(_core._create_shared_pages(capacity), "r+b", buffering=0)  # noqa: SIM115
        self.bytes = _core.asarray(mmap.mmap(self._file.fileno(), capacity))
        self.last_loan = 0

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()

    def is_free(self) -> bool:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        fcntl.flock(self._file, fcntl.LOCK_UN)
        return True

    def lend(self, nbytes: int) -> Any:
        with open(f"/proc/self/fd/{self._file.fileno()}", "r+b", buffering=0) as loan:
            fcntl.flock(loan, fcntl.LOCK_SH)
            storage = load("isthmus._peers.torch").shared_storage(nbytes, loan.fileno())
        if self.is_free():
            raise OSError("this system does not keep the lock.")
        return storage


class _Pool:
    def __init__(self) -> None:
        self._blocks: list[_Block] = []
        self._loans = 0
        self._lock = threading.Lock()

    def lend(self, nbytes: int) -> tuple[Any, _core.Array]:
        """A storage, and the same bytes through the mapping whose pages are in place already."""
        capacity = 1 << (nbytes - 1).bit_length()  # pages that are never touched cost nothing
        with forks_held_off, self._lock:
            self._loans += 1
            self._blocks = [b for b in self._blocks if self._loans - b.last_loan < _MOST_IDLE_LOANS]
            block = next(
                (b for b in self._blocks if b.bytes.size == capacity and b.is_free()), None
            )
            if block is None:
                block = _Block(capacity)
                self._blocks.append(block)
            storage = block.lend(nbytes)
            block.last_loan = self._loans
            return storage, block.bytes[:nbytes]


_POOL = _Pool()


def shared_tensor(shape: tuple[int, ...], dtype: _core.DType) -> tuple[Any, _core.Array]:
    """An uninitialised tensor, and the Array to fill it through."""
    torch = sys.modules["torch"]
    tensor = torch.empty(0, dtype=getattr(torch, dtype.name), device="cpu")
    nbytes = math.prod(shape) * dtype.itemsize
    if nbytes >= _SMALLEST_KEPT and torch.multiprocessing.get_sharing_strategy() != "file_system":
        with contextlib.suppress(OSError, MemoryError):  # no /proc or locks, or no room to spare
            storage, memory = _POOL.lend(nbytes)
            return tensor.set_(storage, 0, shape), memory.view(dtype).reshape(shape)
    tensor.set_(load("isthmus._peers.torch").shared_storage(nbytes), 0, shape)
    return tensor, _core.asarray(tensor)
