"""PyTorch's views, and indexing."""

from itertools import accumulate
from math import prod
from typing import Any

import numpy as np
import torch

from isthmus import _core
from isthmus._core import Array
from isthmus._fusion.gradients.tape import SPELLINGS, Variable
from isthmus._fusion.torch.faces import OUR_TYPES, Face, TensorStandin, view_of
from isthmus._fusion.torch.operands import (
    BOOL,
    BOOLS,
    INT64,
    DeclinedError,
    RejectedError,
    array_of,
    as_view,
    axis_of,
    in_c_order,
    integers_of,
    operand_of,
    own_array_of,
    records,
    require,
    target_of,
    typed_array_of,
)

_ALL = slice(None)


@records("Tensor.view")
def _view(x: Any, *shape: Any) -> Any:
    array = own_array_of(x)
    if len(shape) == 1 and type(shape[0]) is torch.dtype:
        require(type(array) is Array)
        return view_of(x, array.view(OUR_TYPES[shape[0]]), is_detached=True)
    return view_of(x, _core.reshape(array, integers_of(shape), copy=False))


@records("reshape")
def _reshape(x: Any, *shape: Any) -> Any:
    array, lengths = own_array_of(x), integers_of(shape)
    try:
        return view_of(x, _core.reshape(array, lengths, copy=False))
    except _core.CopyRequiredError:
        return _core.reshape(array, lengths)


@records("flatten")
def _flatten(x: Any, start_dim: int = 0, end_dim: int = -1) -> Any:
    shape = own_array_of(x).shape
    start, end = axis_of(start_dim, len(shape)), axis_of(end_dim, len(shape))
    require(start <= end)
    merged = (*shape[:start], prod(shape[start : end + 1]), *shape[end + 1 :])
    return x if start == end else _reshape(x, merged)


@records("unflatten")
def _unflatten(x: Any, dim: int, sizes: Any) -> Any:
    shape = own_array_of(x).shape
    axis = axis_of(dim, len(shape))
    require(len(sizes) > 0)
    return _view(x, (*shape[:axis], *sizes, *shape[axis + 1 :]))


@records("ravel")
def _ravel(x: Any) -> Any:
    array = own_array_of(x)
    return _view(x, -1) if array.flags.c_contiguous else array.copy().reshape(-1)


@records("squeeze")
def _squeeze(x: Any, dim: Any = None) -> Any:
    array = own_array_of(x)
    dims = range(array.ndim) if dim is None else integers_of((dim,))
    axes = [axis_of(each, array.ndim) for each in dims]
    return view_of(x, _core.squeeze(array, [axis for axis in axes if array.shape[axis] == 1]))


@records("unsqueeze")
def _unsqueeze(x: Any, dim: int) -> Any:
    array = own_array_of(x)
    return view_of(x, _core.expand_dims(array, axis_of(dim, array.ndim + 1)))


@records("permute")
def permute(x: Any, *dims: Any) -> Any:
    return view_of(x, _core.permute_dims(own_array_of(x), integers_of(dims)))


@records("transpose swapaxes swapdims")
def transpose(x: Any, dim0: int, dim1: int, *more: int) -> Any:
    if more:  # NumPy's spelling, which PyTorch is slow to refuse
        raise RejectedError
    array = own_array_of(x)
    axes = list(range(array.ndim))
    first, second = axis_of(dim0, array.ndim), axis_of(dim1, array.ndim)
    axes[first], axes[second] = second, first
    return view_of(x, _core.permute_dims(array, axes))


@records("t")
def transpose_matrix(x: Any) -> Any:
    require(own_array_of(x).ndim == 2)
    return transpose(x, 0, 1)


@records("movedim moveaxis")
def _movedim(x: Any, source: Any, destination: Any) -> Any:
    return view_of(x, _core.moveaxis(own_array_of(x), source, destination))


@records("diagonal")
def _diagonal(x: Any, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Any:
    return view_of(x, _core.diagonal(own_array_of(x), offset, dim1, dim2))


@records("Tensor.expand broadcast_to")
def _expand(x: Any, *sizes: Any) -> Any:
    array, shape = own_array_of(x), list(integers_of(sizes))
    for back in range(1, array.ndim + 1):
        if shape[-back] == -1:
            shape[-back] = array.shape[-back]
    expand = _core.expand if type(array) is Array else _core.broadcast_to
    return view_of(x, expand(array, shape))


def _like(name: str) -> None:
    """These need only the other's shape, which spares a break where x comes from outside."""

    @records(f"Tensor.{name}_as")
    def method(x: Any, other: Any) -> Any:
        require(isinstance(other, torch.Tensor))
        return getattr(x, name)(other.shape)


for _name in ("view", "reshape", "expand"):
    _like(_name)


def _is_open_argument(x: Any) -> bool:
    """One that requires grad gives no Array while autograd records, but what is detached may."""
    return type(x) is Face and x._is_argument and not x._is_released and x._own._array is not None


@records("detach")
def _detach(x: Any) -> Any:
    array = x._own._array if _is_open_argument(x) else own_array_of(x)
    return view_of(x, as_view(array), is_detached=True)


def data_of(x: Any) -> Any:
    """Unlike what `detach` gives, it has a version of its own, which hides writes from autograd."""
    require(x._variable is None)
    face = _detach(x)
    if _is_open_argument(x):
        face.__dict__["_own"] = TensorStandin._adopt(x._own._known_real.data)
    face.__dict__["_data_of"] = x
    return face


def _along(array: Array, axis: int, item: Any) -> Array:
    return array[(*(_ALL,) * axis, item, ...)]


@records("select")
def _select(x: Any, dim: int, index: int) -> Any:
    array = own_array_of(x)
    require(type(index) is int)
    return view_of(x, _along(array, axis_of(dim, array.ndim), index))


@records("narrow")
def _narrow(x: Any, dim: int, start: int, length: int) -> Any:
    array = own_array_of(x)
    axis = axis_of(dim, array.ndim)
    require(type(start) is type(length) is int)
    require(0 <= start <= start + length <= array.shape[axis])
    return view_of(x, _along(array, axis, slice(start, start + length)))


@records("unbind")
def _unbind(x: Any, dim: int = 0) -> Any:
    array = own_array_of(x)
    axis = axis_of(dim, array.ndim)
    return tuple(view_of(x, _along(array, axis, i)) for i in range(array.shape[axis]))


@records("split")
def _split(x: Any, split_size: Any, dim: int = 0) -> Any:
    array = own_array_of(x)
    axis = axis_of(dim, array.ndim)
    length = array.shape[axis]
    if type(split_size) is int:
        require(split_size > 0 and length > 0)
        parts = [slice(start, start + split_size) for start in range(0, length, split_size)]
    else:
        sizes = integers_of((split_size,))
        require(sum(sizes) == length and min(sizes) >= 0)
        parts = [slice(end - size, end) for size, end in zip(sizes, accumulate(sizes), strict=True)]
    return tuple(view_of(x, _along(array, axis, part)) for part in parts)


@records("chunk")
def chunk(x: Any, chunks: int, dim: int = 0) -> Any:
    require(type(chunks) is int and chunks > 0)
    return _split(x, -(-own_array_of(x).shape[dim] // chunks), dim)


def _basic_key(key: Any) -> tuple[Any, ...] | None:
    """One that gives a view and never an element, or None if the key holds anything else."""
    items = key if type(key) is tuple else (key,)
    is_basic, has_ellipsis = True, False
    for item in items:
        kind = type(item)
        if kind is slice:
            if item.step is not None and item.step < 0:
                raise RejectedError
        elif item is ...:
            has_ellipsis = True
        elif not (kind is int or item is None or issubclass(kind, np.integer)):
            is_basic = False
    if not is_basic:
        return None
    return items if has_ellipsis else (*items, ...)


def _index_of(item: Any) -> Any:
    """PyTorch applies integers before the rest, where NumPy takes them for arrays."""
    if type(item) is slice or item is None or item is ...:
        return item
    array = array_of(item)
    require(array.ndim > 0 and array.dtype in (INT64, BOOL))
    return array


@records("Tensor.__getitem__")
def _getitem(x: Any, key: Any) -> Any:
    basic = _basic_key(key)
    if basic is not None:
        return view_of(x, own_array_of(x)[basic])
    array = array_of(x)
    require(array.flags.c_contiguous)
    items = tuple(map(_index_of, key if type(key) is tuple else (key,)))
    is_taped = any(type(item) is Variable for item in items)
    return in_c_order(SPELLINGS["__getitem__"](array, items) if is_taped else array[items])


def _picked(array: Array, index: Array, axis: int) -> Any:
    """take_along_axis, where a negative index is an error too."""
    require(index.dtype is INT64 and index.device == array.device and array.size > 0)

    def past_the_end(index: Any) -> Any:
        return _core.where(index < 0, array.shape[axis], index)

    is_ready = type(index) is Array and _core.has_values(index)
    index = _core.call_unrecorded(past_the_end, index) if is_ready else past_the_end(index)
    return SPELLINGS["take_along_axis"](array, index, axis)


@records("gather")
def _gather(x: Any, dim: int, index: Any) -> Any:
    array, indices = array_of(x), array_of(index)
    axis = axis_of(dim, array.ndim)
    pairs = enumerate(zip(array.shape, indices.shape, strict=True))
    require(all(i == axis or own == other for i, (own, other) in pairs))
    return in_c_order(_picked(array, indices, axis))


@records("Tensor.__setitem__")
def _setitem(x: Any, key: Any, value: Any) -> None:
    basic, values = _basic_key(key), operand_of(value)
    require(type(values) is not Variable)
    array = target_of(x)
    if basic is not None:
        array[basic] = values
    elif type(values) is Array and values.ndim:
        raise DeclinedError
    else:
        mask = typed_array_of(key, BOOLS)
        require(type(mask) is Array and mask.ndim > 0)
        array[mask] = values
