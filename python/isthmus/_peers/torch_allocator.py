"""PyTorch's allocator of GPU memory."""

from functools import cache
from typing import Any

import torch

from isthmus._peers.library import Allocator, private

_is_functorch_active = private(torch, "_C._are_functorch_transforms_active")
_count_dispatch_modes = private(torch, "_C._len_torch_dispatch_stack")
_dispatch_mode_at = private(torch, "_C._get_dispatch_stack_at")
without_dispatch = private(torch, "_C._DisableTorchDispatch")
_is_tracing = private(torch, "_C._is_tracing")
# These are what compiled code calls. The public ones take microseconds more.
if torch.version.cuda:
    _empty_on_current_gpu = private(torch, "_C._dynamo.guards._empty_strided_cuda")
    _current_gpu = private(torch, "_C._cuda_getDevice")
    _current_stream = private(torch, "_C._cuda_getCurrentRawStream")


def has_others_mode() -> bool:
    """Whether a mode of the dispatcher is on that must see each operation. Ours need not."""
    count = _count_dispatch_modes()
    return bool(count > 1 or (count == 1 and not hasattr(_dispatch_mode_at(0), "is_isthmus_guard")))


@cache
def _their_type(dtype: Any) -> Any:
    return getattr(torch, dtype.name)


@cache
def _current_stream_object(index: int, handle: int) -> Any:
    return torch.cuda.current_stream(index)


def record_stream(tensor: Any, index: int, handle: int) -> None:
    """Has the allocator reuse its memory only after the work on the current stream, `handle`."""
    if _count_dispatch_modes() == 0:
        tensor.record_stream(_current_stream_object(index, handle))
        return
    with without_dispatch():
        tensor.record_stream(_current_stream_object(index, handle))


class TorchAllocator(Allocator):
    serves_graphs = True

    def stream(self, index: int) -> int:
        return _current_stream(index)  # type: ignore[no-any-return]

    def empty(
        self, index: int, shape: tuple[int, ...], strides: tuple[int, ...], dtype: Any
    ) -> tuple[Any, int] | None:
        # A tracer or a transform would see `view`, but not the values.
        if _is_functorch_active() or has_others_mode() or _is_tracing():
            return None
        if index != _current_gpu():
            with torch.cuda.device(index):
                return self.empty(index, shape, strides, dtype)
        try:
            tensor = _empty_on_current_gpu(shape, strides, _their_type(dtype))
        except torch.OutOfMemoryError:
            return None, 0
        return tensor, tensor.data_ptr()

    def view(
        self, whole: Any, shape: tuple[int, ...], strides: tuple[int, ...], offset: int, dtype: Any
    ) -> Any:
        if whole.dtype != _their_type(dtype):
            raw = whole.as_strided((whole.numel(),), (1,)).view(torch.uint8)
            whole = raw[: whole.nbytes - whole.nbytes % dtype.itemsize].view(_their_type(dtype))
        # It shares the version counter, and has no base that autograd would follow.
        return whole.as_strided(shape, strides, offset).detach()

    def empty_cache(self) -> None:
        if torch.cuda.is_initialized() and not torch.cuda.is_current_stream_capturing():
            torch.cuda.empty_cache()
