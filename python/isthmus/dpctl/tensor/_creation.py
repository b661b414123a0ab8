"""New arrays, and copies to and from the host."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import isthmus as ix
from isthmus.dpctl import _interface
from isthmus.dpctl._queue import SyclQueue
from isthmus.dpctl.tensor._array import parse_order, plain, usm_ndarray
from isthmus.dpctl.tensor._calls import NUMBERS, call, require
from isthmus.dpctl.tensor._device import queue_for
from isthmus.dpctl.utils import get_coerced_usm_type, validate_usm_type

Queue = SyclQueue | None


def _new(
    function: Any,
    *args: Any,
    device: Any,
    sycl_queue: Queue,
    usm_type: Any,
    like: ix.Array | None = None,
    **options: Any,
) -> usm_ndarray:
    validate_usm_type(usm_type)
    queue = queue_for(device, sycl_queue, None if like is None else like.queue)
    kind = usm_type or ("device" if like is None else like.usm_type)
    result: usm_ndarray = call(function, *args, device=queue, usm_type=kind, **options)
    return result


def _usm_leaves(items: Any, depth: int = 0) -> Iterator[ix.Array]:
    if depth > 64 or isinstance(items, range) or set(map(type, items)).issubset(NUMBERS):
        return
    for item in items:
        if isinstance(item, list | tuple | range):
            yield from _usm_leaves(item, depth + 1)
        elif (view := _interface.try_view(item)) is not None:
            yield plain(view)


def _for_unsafe_cast(values: Any, dtype: Any) -> Any:
    """dpctl drops imaginary parts, where Isthmus would refuse."""
    is_complex = (
        isinstance(values, complex) or getattr(getattr(values, "dtype", None), "kind", "") == "c"
    )
    return (
        values.real
        if is_complex and dtype is not None and ix.result_type(dtype).kind not in "bc"
        else values
    )


def asarray(
    obj: Any,
    /,
    *,
    dtype: Any = None,
    device: Any = None,
    copy: bool | None = None,
    usm_type: str | None = None,
    sycl_queue: Queue = None,
    order: str = "K",
) -> usm_ndarray:
    """USM objects are viewed, unless an argument takes a copy. Host data is always copied."""
    if copy is not None and not isinstance(copy, bool):
        raise TypeError(f"copy must be True, False or None, not {copy!r}.")
    how = {"dtype": dtype, "order": parse_order(order), "device": device, "sycl_queue": sycl_queue}
    if (view := _interface.try_view(obj)) is not None:
        source = plain(view)
        result = _new(
            ix.asarray,
            _for_unsafe_cast(source, dtype),
            like=source,
            usm_type=usm_type,
            copy=copy,
            **how,
        )
        is_same = (result.data_ptr, result.queue, result.dtype, result.strides) == (
            source.data_ptr,
            source.queue,
            source.dtype,
            source.strides,
        )
        return view if is_same and not copy and isinstance(view, usm_ndarray) else result
    if copy is False:
        raise ix.CopyRequiredError(
            f"copy=False cannot be honoured: {type(obj).__name__} is not in USM."
        )

    leaves = list(_usm_leaves(obj)) if isinstance(obj, list | tuple) else []
    if device is None and sycl_queue is None and len({leaf.device for leaf in leaves}) > 1:
        raise ix.ExecutionPlacementError(
            "the arrays are on several devices. Pass device= or sycl_queue=."
        )
    usm_type = (
        get_coerced_usm_type([leaf.usm_type for leaf in leaves]) if usm_type is None else usm_type
    )
    return _new(
        ix.asarray,
        _for_unsafe_cast(obj, dtype),
        like=leaves[0] if leaves else None,
        usm_type=usm_type,
        copy=True,
        **how,
    )


def from_numpy(
    np_ary: Any, /, *, device: Any = None, usm_type: str = "device", sycl_queue: Queue = None
) -> usm_ndarray:
    """A copy in C order."""
    return asarray(
        np_ary, device=device, usm_type=usm_type, sycl_queue=sycl_queue, order="C", copy=True
    )


def asnumpy(usm_ary: Any, /) -> Any:
    """A copy in NumPy, with its axes in the same order in memory."""
    return ix.to(require(usm_ary), "numpy", device="cpu", copy=True)


to_numpy = asnumpy


def copy(usm_ary: Any, /, *, order: str = "K") -> usm_ndarray:
    """A copy on the same queue, of the same USM type."""
    return asarray(require(usm_ary), order=order, copy=True)


def astype(
    usm_ary: Any,
    newdtype: Any,
    /,
    *,
    order: str = "K",
    casting: Any = "unsafe",
    copy: bool = True,
    device: Any = None,
) -> usm_ndarray:
    """The elements as another type."""
    dtype = "float64" if newdtype is None else newdtype
    if not ix.can_cast(require(usm_ary), dtype, casting=casting):
        raise TypeError(f"casting={casting!r} forbids {usm_ary.dtype} to {ix.result_type(dtype)}.")
    return asarray(usm_ary, dtype=dtype, order=order, copy=True if copy else None, device=device)


def _constant(function: Any) -> Any:
    def create(
        shape: Any,
        *,
        dtype: Any = None,
        order: str = "C",
        device: Any = None,
        usm_type: str = "device",
        sycl_queue: Queue = None,
    ) -> usm_ndarray:
        return _new(
            function,
            shape,
            dtype=dtype,
            order=parse_order(order, "CF"),
            device=device,
            usm_type=usm_type,
            sycl_queue=sycl_queue,
        )

    create.__name__ = create.__qualname__ = function.__name__
    return create


def _constant_like(function: Any) -> Any:
    def create(
        x: Any,
        /,
        *,
        dtype: Any = None,
        order: str = "K",
        device: Any = None,
        usm_type: str | None = None,
        sycl_queue: Queue = None,
    ) -> usm_ndarray:
        like = require(x)
        return _new(
            function,
            like,
            like=like,
            dtype=dtype,
            order=parse_order(order),
            device=device,
            usm_type=usm_type,
            sycl_queue=sycl_queue,
        )

    create.__name__ = create.__qualname__ = function.__name__
    return create


empty, zeros, ones = map(_constant, (ix.empty, ix.zeros, ix.ones))
empty_like, zeros_like, ones_like = map(
    _constant_like, (ix.empty_like, ix.zeros_like, ix.ones_like)
)


def _filled(result: usm_ndarray, fill_value: Any) -> usm_ndarray:
    value = _for_unsafe_cast(fill_value, result.dtype)
    call(ix.copyto, result, value, casting="unsafe")
    return result


def full(
    shape: Any,
    fill_value: Any,
    *,
    dtype: Any = None,
    order: str = "C",
    device: Any = None,
    usm_type: str | None = None,
    sycl_queue: Queue = None,
) -> usm_ndarray:
    """A new array of one number, or of an array or sequence that is broadcast."""
    view = _interface.try_view(fill_value)
    like = None if view is None else plain(view)
    if dtype is None:
        dtype = (ix.asarray(fill_value, device="cpu") if like is None else like).dtype
    blank = _new(
        ix.empty,
        shape,
        like=like,
        dtype=dtype,
        order=parse_order(order, "CF"),
        device=device,
        usm_type=usm_type,
        sycl_queue=sycl_queue,
    )
    return _filled(blank, fill_value if like is None else like)


def full_like(
    x: Any,
    /,
    fill_value: Any,
    *,
    dtype: Any = None,
    order: str = "K",
    device: Any = None,
    usm_type: str | None = None,
    sycl_queue: Queue = None,
) -> usm_ndarray:
    """As full, with x's shape."""
    return _filled(
        empty_like(
            x, dtype=dtype, order=order, device=device, usm_type=usm_type, sycl_queue=sycl_queue
        ),
        fill_value,
    )


def arange(
    start: Any,
    /,
    stop: Any = None,
    step: Any = 1,
    *,
    dtype: Any = None,
    device: Any = None,
    usm_type: str = "device",
    sycl_queue: Queue = None,
) -> usm_ndarray:
    """Evenly spaced values from start up to, but not including, stop."""
    where = {"device": device, "usm_type": usm_type, "sycl_queue": sycl_queue}
    first, last, step = (0, start, step) if stop is None else (start, stop, step)
    step = 1 if step is None else step
    if any(isinstance(bound, complex | np.complexfloating) for bound in (first, last, step)):
        counts = _new(ix.arange, max(math.ceil(((last - first) / step).real), 0), **where)
        return astype(counts * complex(step) + complex(first), dtype or "complex128", copy=False)
    result = _new(ix.arange, first, last, step, dtype=dtype, **where)
    if result.dtype.kind == "b" and result.size > 2:
        raise ValueError("a range of booleans has at most two elements.")
    return result


def linspace(
    start: Any,
    stop: Any,
    /,
    num: int,
    *,
    dtype: Any = None,
    device: Any = None,
    endpoint: bool = True,
    sycl_queue: Queue = None,
    usm_type: str = "device",
) -> usm_ndarray:
    """`num` evenly spaced values from start to stop. An integer type truncates them."""
    is_inexact = dtype is None or ix.result_type(dtype).kind in "fc"
    result = _new(
        ix.linspace,
        start,
        stop,
        num,
        dtype=dtype if is_inexact else None,
        endpoint=endpoint,
        device=device,
        usm_type=usm_type,
        sycl_queue=sycl_queue,
    )
    return result if is_inexact else astype(result, dtype)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: Any = None,
    order: str = "C",
    device: Any = None,
    usm_type: str = "device",
    sycl_queue: Queue = None,
) -> usm_ndarray:
    """A matrix of zeros, with ones on diagonal k."""
    return _new(
        ix.eye,
        n_rows,
        n_cols,
        k=k,
        dtype=dtype,
        order=parse_order(order, "CF"),
        device=device,
        usm_type=usm_type,
        sycl_queue=sycl_queue,
    )
