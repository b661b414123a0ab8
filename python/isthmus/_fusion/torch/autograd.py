"""The node of autograd's graph that stands for a fused result. Its backward is a fused call too."""

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import compress
from types import NoneType
from typing import Any

import numpy as np
import torch

from isthmus import _core
from isthmus._fusion.gradients.backward import Backward
from isthmus._fusion.torch.faces import PLAIN_TENSORS, Face, TensorStandin, face_of, release
from isthmus._fusion.torch.operands import array_of
from isthmus._fusion.torch.taping import TensorTape
from isthmus._fusion.watchers import STRICT
from isthmus._peers.torch_subclass import apply_directly, is_batched, is_transformed, map_batch
from isthmus._translation import call_translated

_PLAIN = frozenset(PLAIN_TENSORS)


class Fused(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, work: Any, *inputs: Any) -> Any:
        outputs, saved, context.work = work
        context.save_for_backward(*saved)
        context.set_materialize_grads(False)
        return outputs

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        backward, numbers, watcher = context.work
        is_given = tuple([each is not None for each in gradients])
        results: list[Any] = [None] * (1 + len(backward.inputs))
        if not any(is_given):
            return tuple(results)
        saved = context.saved_tensors if backward.saved else ()  # else it may run twice
        if NoneType in map(type, saved):
            raise RuntimeError(
                "one of the variables needed for gradient computation has been modified by an "
                "inplace operation: a fused function read a tensor, and its body then wrote to "
                "that under another name. Write to a copy, or pass the tensor as an argument."
            )
        tensors = [*saved, *compress(gradients, is_given)]
        with np.errstate(all="ignore") if _core.errstate_needs_checks() else nullcontext():
            found = _find_gradients(backward, tensors, numbers, is_given, watcher)
        for position, gradient in found:
            results[1 + position] = gradient
        return tuple(results)


_apply = apply_directly(Fused)


def add_node(
    backward: Backward,
    inputs: list[Any],
    outputs: tuple[Any, ...],
    saved: list[Any],
    numbers: list[Any],
    watcher: Any,
) -> None:
    """Gives the outputs their history. A saved tensor is None if its values are lost."""
    # The body may have frozen a parameter since it used it.
    frozen = [each.requires_grad_() for each in inputs if not each.requires_grad]
    try:
        _apply(
            (outputs, saved, (backward, numbers, None if watcher is STRICT else watcher)), *inputs
        )
    finally:
        for each in frozen:
            each.requires_grad_(False)


TensorTape.add_node = add_node


def _plain(tensor: Any) -> Any:
    tensor = release(tensor) if type(tensor) is Face else tensor
    return tensor if tensor.layout == torch.strided else tensor.to_dense()


def _find_gradients(
    backward: Backward, tensors: list[Any], numbers: list[Any], is_given: Any, watcher: Any
) -> Any:
    """Pairs of an input's position and its gradient."""
    count = len(backward.saved)
    positions: list[int] = []

    def with_numbers(values: Sequence[Any]) -> list[Any]:
        return [*values[:count], *numbers, *values[count:]]

    def of_arrays(arrays: list[Any]) -> list[Any]:
        known, gradients = backward.run(with_numbers(arrays), is_given)
        positions[:] = known
        return gradients

    def of_faces(*faces: Any) -> Any:
        """They may require grad, so this work is taped in turn."""
        found = backward.derive(with_numbers([array_of(each) for each in faces]), is_given)
        return [(position, face_of(each.copy("K"))) for position, each in found.items()]

    if not (are_plain := _PLAIN.issuperset(map(type, tensors))):
        tensors = list(map(_plain, tensors))
        are_plain = _PLAIN.issuperset(map(type, tensors))
    if any(map(is_batched, tensors)):
        return map_batch(
            lambda one: _find_gradients(backward, one, numbers, is_given, watcher), tensors
        )
    if is_transformed() or not are_plain:
        return _in_pytorch(backward, with_numbers(tensors), is_given)
    if not torch.is_grad_enabled():
        gradients = _core.call_on_tensors(TensorStandin, of_arrays, tensors, watcher)
        if gradients is None:  # as for a gradient that is sparse, or lazily negated
            tensors = [_plain(each).clone() for each in tensors]
            gradients = _core.call_on_tensors(TensorStandin, of_arrays, tensors, watcher)
        return zip(positions, gradients, strict=True)
    tensors = [_plain(each).resolve_neg() for each in tensors]
    return _core.call_fused(of_faces, tuple(tensors), {}, watcher)


def _in_pytorch(backward: Backward, given: list[Any], is_given: Any) -> Any:
    """For gradients that have no plain values, such as a batch of them under vmap."""

    def derive() -> Any:
        values = [_core.asarray(x) if torch.is_tensor(x) else x for x in given]
        detach = lambda x: _core.asarray(x.value.detach())  # noqa: E731
        return backward.derive(values, is_given, detach)

    return call_translated("torch", derive, (), {}).items()
