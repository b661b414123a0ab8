"""PyTorch's tensors, and what they hide from DLPack.

All uses of PyTorch's private names are here, in the other `torch_*.py`, and in the bindings'
`tensors.cpp` and `torch_storage.cpp`.
"""

import sys
import warnings
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from isthmus import _core
from isthmus._exchange.meaning import check_bare
from isthmus._peers.library import Deferred, Intake, Library, private
from isthmus._peers.torch_allocator import TorchAllocator, without_dispatch


class PyTorch(Library):
    name = "torch"
    writable_capsules = True
    lasting_streams = True
    allocator = TorchAllocator() if torch.version.cuda else None

    def is_tensor_class(self, cls: type) -> bool:
        return issubclass(cls, torch.Tensor)

    def prepare(self, obj: Any) -> object:
        return _prepare(obj) if self.is_tensor_class(type(obj)) else obj

    def current_stream(self, index: int) -> tuple[int, object]:
        stream = torch.cuda.current_stream(index)
        is_external = stream.stream_id == stream.cuda_stream != 0  # its id is then its handle
        return stream.cuda_stream, None if is_external else stream

    def intake(self) -> Intake:
        return Intake(
            strides="non-negative",
            dtypes=[name for name in _core.DTYPE_NAMES if hasattr(torch, name)],
            respects_read_only=False,
            takes_xpu=True,
            can_use=lambda backend: (
                backend == "host" or (backend == "cuda" and torch.cuda.is_available())
            ),
        )

    def adopt(self, array: _core.Array) -> Any:
        return _core.export_tensor(array)


def is_traced_by_fx() -> bool:
    module = sys.modules.get("torch.fx.experimental.proxy_tensor")
    return module is not None and module.get_proxy_mode() is not None


def _check_nothing_records(tensor: Any) -> None:
    if torch.jit.is_tracing() or is_traced_by_fx():
        raise BufferError(
            "PyTorch is tracing (jit.trace, make_fx or export), and would record a result of "
            "Isthmus as a constant. Use PyTorch's own functions here, or make this a "
            "torch.library.custom_op."
        )
    if private(torch, "_C._functorch.is_functorch_wrapped_tensor")(tensor):
        raise BufferError(
            "the tensor is under a transform of torch.func, such as vmap or grad, which cannot see "
            "other libraries. Use PyTorch's own functions here."
        )
    if tensor.requires_grad and torch.is_grad_enabled() and not tensor.is_meta:
        raise BufferError(
            "the tensor requires grad, and autograd cannot see other libraries. Call detach(), or "
            "work under torch.no_grad()."
        )
    if forward_ad.unpack_dual(tensor).tangent is not None:
        raise BufferError(
            "the tensor has a forward-mode tangent, which would be lost. Call "
            "torch.autograd.forward_ad.unpack_dual, and pass each part."
        )


def _is_zero_tensor(tensor: Any) -> bool:
    return bool(private(torch, "Tensor._is_zerotensor")(tensor))


def _check_has_elements(tensor: Any) -> None:
    if tensor.layout != torch.strided or tensor.is_nested:
        raise BufferError("the tensor is not dense. Call to_dense() or to_padded_tensor().")
    if private(torch, "_C._dispatch_keys")(tensor).has(private(torch, "_C.DispatchKey.Python")):
        raise BufferError(
            f"a {type(tensor).__name__} answers PyTorch's operations itself, so its memory need "
            "not hold its values. Make it a plain tensor first."
        )
    if tensor.is_meta:
        raise BufferError("the tensor is on the meta device, and has no values. Load them first.")
    if tensor.numel() > 0 and not _is_zero_tensor(tensor) and tensor.untyped_storage().size() == 0:
        raise BufferError("the tensor's storage was freed. Restore the storage first.")


def _prepare(tensor: Any) -> object:
    """The bindings call this only for a tensor that their quick checks find unusual."""
    _check_nothing_records(tensor)
    _check_has_elements(tensor)
    if type(tensor) is not torch.Tensor:
        check_bare(tensor)
    if _is_zero_tensor(tensor):
        zeros = torch.zeros((), dtype=tensor.dtype, device=tensor.device).expand(tensor.shape)
        return Deferred(
            "torch stores no elements for its zeros", zeros, [], lambda _: zeros.clone()
        )
    if not (tensor.is_conj() or tensor.is_neg()):
        # Only the C table takes one that requires grad.
        has_table = tensor.is_cpu or tensor.is_cuda
        has_table = has_table and hasattr(tensor, "__dlpack_c_exchange_api__")
        return tensor.detach() if tensor.requires_grad and not has_table else tensor
    stored = tensor.conj() if tensor.is_conj() else tensor
    stored = private(torch, "_neg_view")(stored) if stored.is_neg() else stored
    return Deferred(
        "torch keeps its sign apart from its memory",
        like=stored,
        storage=[stored],
        read=lambda _: tensor.resolve_conj().resolve_neg(),
        write=lambda values: tensor.copy_(
            torch.from_dlpack(_core.asarray(values, dtype=tensor.dtype, copy=True))
        ),
    )


def with_version_of(owner: Any, view: Any) -> Any:
    """`view` of `owner`'s memory, with `owner`'s version counter, so that autograd sees writes."""
    if owner.is_inference():
        return view
    alias = owner.detach()
    facts = [(t.data_ptr(), t.dtype, t.shape, t.stride()) for t in (alias, view)]
    # On a GPU it is `view` that keeps our work in order with PyTorch's.
    if not (alias.is_cpu and facts[0] == facts[1] and type(alias) is torch.Tensor):
        alias = alias.as_subclass(torch.Tensor).detach()
        alias.data = view
    return alias


def follow_version(tensor: Any) -> tuple[Any, Any] | None:
    """A weak reference to its storage, and a tensor that shares only its version counter."""
    if tensor.is_inference():
        return None
    version = tensor.detach()
    version.data = _NO_ELEMENTS
    return weakref.ref(tensor.untyped_storage()), version


def sample_tensors() -> list[tuple[Any, ...]]:
    """A tensor for each kind of host memory, with the facts that the bindings must read from its
    storage. They check their idea of PyTorch's C++ layout against these."""
    with without_dispatch(), private(torch, "_C.DisableTorchFunction")():
        whole = torch.empty(5, dtype=torch.float64, device="cpu")
        part = torch.empty(0, dtype=torch.uint8, device="cpu").set_(whole.untyped_storage()[8:24])
        tensors = [whole, part, torch.from_numpy(np.zeros(3))]
        storages = [tensor.untyped_storage() for tensor in tensors]
        return [
            (t, private(s, "_cdata"), s.data_ptr(), s.nbytes(), s.resizable(), private(t, "_cdata"))
            for t, s in zip(tensors, storages, strict=True)
        ]


def shared_storage(nbytes: int, descriptor: int | None = None) -> Any:
    """A storage that multiprocessing passes by handle: a new one, or the memory of a descriptor."""
    if descriptor is None:
        return private(torch, "UntypedStorage._new_shared")(nbytes)
    return private(torch, "UntypedStorage._new_shared_fd_cpu")(descriptor, nbytes)


def flatten_pytree(node: object, is_leaf: Callable[[object], bool]) -> Any:
    """The children and the function that rebuilds it, or None if its class is not registered."""
    pytree = private(torch, "utils._pytree")
    if type(node) not in pytree.SUPPORTED_NODES:
        return None
    children, structure = pytree.tree_flatten(node, is_leaf=is_leaf)
    return children, lambda done: pytree.tree_unflatten(done, structure)


def warn_of_unknown_storage() -> None:
    warnings.warn(
        f"Isthmus does not know the storages of PyTorch {torch.__version__}, so it cannot guard a "
        "view of a tensor against resize_ and share_memory_. Upgrade Isthmus.",
        RuntimeWarning,
        stacklevel=2,
    )


with without_dispatch(), torch.inference_mode(False):
    _NO_ELEMENTS = torch.empty(0, device="cpu")
