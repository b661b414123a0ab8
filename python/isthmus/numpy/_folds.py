"""The methods of ufuncs that have no kernel of their own, from whole-array calls of the ufunc.

A function whose order does not matter takes a logarithmic number of calls, and any other one call
for each element of a line.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from isthmus import _core
from isthmus._core import Array
from isthmus._functions.table import NUMPY_NAMES
from isthmus._functions.widening import widened
from isthmus._fusion import fuse
from isthmus._peers.numpy import view
from isthmus.numpy import _host
from isthmus.numpy._arguments import as_array, cast, integers, oriented
from isthmus.numpy._host import fetched, numpys_on_host
from isthmus.numpy._indexing import write_flat
from isthmus.numpy.lib.stride_tricks import sliding_window_view

if TYPE_CHECKING:
    from collections.abc import Callable

    from isthmus._core import ArrayLike


def _natives(method: str) -> dict[str, Callable[..., Array]]:
    return {
        name.removesuffix(method): getattr(_core, ours)
        for name, (ours, _) in NUMPY_NAMES.items()
        if name.endswith(method)
    }


REDUCTIONS = _natives(".reduce") | {"logaddexp": _core.logsumexp, "hypot": _core.reduce_hypot}
del REDUCTIONS["add"], REDUCTIONS["multiply"]  # which would choose their own type
SCANS = _natives(".accumulate") | {"logaddexp": _core.cumulative_logsumexp}
_WITHOUT_IDENTITY = ("maximum", "minimum", "fmax", "fmin", "lcm")
_WINDOWED_KINDS = {"add": "iufc", "maximum": "iuf", "minimum": "iuf"}
_WIDEST_WINDOW = 4096


def _is_reorderable(function: Any) -> bool:
    return function.identity is not None or function.__name__ in _WITHOUT_IDENTITY


def constant(value: ArrayLike, x: Array) -> Array:
    """A start of a reduction of `x`. The identity of bitwise_and is -1, also for unsigned types."""
    if type(value) is int and value == -1:
        return _core.full((), -1, device=x.device).astype(x.dtype)
    return as_array(value, dtype=x.dtype, device=x.device)


def _as_lines(x: Array, axes: tuple[int, ...]) -> Array:
    """With the axes as one, which comes first."""
    moved = _core.moveaxis(x, axes, range(len(axes)))
    return moved.reshape(math.prod(moved.shape[: len(axes)]), *moved.shape[len(axes) :])


def _numpys_reduce(function: Any, x: Any, axes: Any, start: Any, mask: Any) -> Any:
    where = True if mask is None else mask.astype(bool, copy=False)
    return function._model.reduce(x, axes, x.dtype, initial=start, where=where)


@numpys_on_host("ufunc.reduce", _numpys_reduce)
def reduce(
    function: Any, x: Array, axes: tuple[int, ...], start: Array | None, mask: Array | None
) -> Array:
    """There is a start if there is a mask, or no element."""
    if len(axes) > 1 and not _is_reorderable(function):
        raise ValueError(f"{function.__name__} is not reorderable, so it reduces only one axis.")
    lines = _as_lines(x, axes)
    masks = None if mask is None else _as_lines(mask, axes)
    if _is_reorderable(function):
        if masks is not None:
            neutral = start if function.identity is None else constant(function.identity, x)
            lines, masks = _core.where(masks, lines, neutral), None
        while len(lines) > 1:
            half = len(lines) // 2
            pairs = function(lines[:half], lines[half : 2 * half])
            lines = _core.concat([pairs, lines[-1:]]) if len(lines) % 2 else pairs
    result = lines[0] if start is None else _core.broadcast_to(start, lines.shape[1:])
    for i in range(1 if start is None else 0, len(lines)):
        joined = function(result, lines[i])
        result = joined if masks is None else _core.where(masks[i], joined, result)
    return cast(result, x.dtype).copy()[()]


def _scan_runs(function: Any, lines: Array, ranks: Array | None, longest: int) -> None:
    """Accumulates along the first axis in place, starting again where the rank is 0."""
    step = 1
    while step < longest:
        joined = function(lines[:-step], lines[step:])
        if ranks is not None:
            is_inside = oriented(ranks[step:] >= step, 0, lines.ndim)
            joined = _core.where(is_inside, joined, lines[step:])
        lines[step:] = joined
        step *= 2


@numpys_on_host("ufunc.accumulate", lambda f, x, axis: f._model.accumulate(x, axis, x.dtype))
def accumulate(function: Any, x: Array, axis: int) -> Array:
    result = x.copy("K")
    lines = _core.moveaxis(result, axis, 0)
    if _is_reorderable(function):
        _scan_runs(function, lines, None, len(lines))
    else:
        for i in range(1, len(lines)):
            lines[i] = function(lines[i - 1], lines[i])
    return result


@fuse
def _reduce_windows(name: str, windows: Array, firsts: Array, ends: Array, fill: Any) -> Array:
    """Each along the second axis, from its first to its end."""
    places = oriented(_core.arange(windows.shape[1], device=windows.device), 1, windows.ndim)
    firsts, ends = (oriented(each, 0, windows.ndim) for each in (firsts, ends))
    terms = _core.where((places >= firsts) & (places < ends), windows, fill)
    if name != "add":
        return REDUCTIONS[name](terms, axis=1)
    return _core.sum(terms, axis=1, dtype=widened(terms.dtype))


def _reduce_runs(name: str, lines: Array, starts: Array, counts: Array) -> Array:
    """Cuts the runs into windows of one width, and goes on with the results of those."""
    while True:
        width = min(max(int(_core.sum(counts)) // counts.size, 8), _WIDEST_WINDOW, len(lines))
        pieces = (counts + (width - 1)) // width
        run = _core.repeat(_core.arange(counts.size, device=counts.device), pieces)
        results = _core.cumulative_sum(pieces) - pieces
        firsts = (starts - results * width)[run]
        firsts += _core.arange(0, run.size * width, width, device=run.device)
        lows = _core.minimum(firsts, len(lines) - width)
        windows = _core.moveaxis(sliding_window_view(lines, width, axis=0), -1, 1)[lows]
        if name == "add":
            fill = -_core.zeros((), dtype=lines.dtype, device=lines.device)
        else:
            fill = lines[firsts][:, None]
        lines = _reduce_windows(name, windows, firsts - lows, (starts + counts)[run] - lows, fill)
        if run.size == counts.size:
            return lines
        starts, counts = results, pieces


@numpys_on_host("ufunc.reduceat", lambda f, x, at, axis: f._model.reduceat(x, at, axis, x.dtype))
def reduceat(function: Any, x: Array, starts: Array, axis: int) -> Array:
    lines = _core.moveaxis(x, axis, 0)
    if _core.any((starts < 0) | (starts >= len(lines))):
        raise IndexError(f"an index is out of bounds for a length of {len(lines)}.")
    if starts.size == 0:
        return _core.take(x, starts, axis=axis)
    counts = _core.maximum(_core.diff(starts, append=[len(lines)]), 1)
    if x.dtype.kind in _WINDOWED_KINDS.get(function.__name__, ""):
        result = _reduce_runs(function.__name__, lines, starts, counts)
        return _core.moveaxis(cast(result, x.dtype), 0, axis)
    longest = int(_core.max(counts))
    if not _is_reorderable(function):
        result = lines[starts]
        for step in range(1, longest):
            joined = function(result, lines[starts + _core.minimum(counts - 1, step)])
            result = _core.where(oriented(counts > step, 0, x.ndim), joined, result)
        return _core.moveaxis(result, 0, axis)
    ends = _core.cumulative_sum(counts)
    firsts = _core.repeat(ends - counts, counts)
    ranks = _core.arange(firsts.size, device=x.device) - firsts
    runs = lines[_core.repeat(starts, counts) + ranks]
    _scan_runs(function, runs, ranks, longest)
    return _core.moveaxis(runs[ends - 1], 0, axis)


_host.NUMPYS_ON_HOST.add("ufunc.at")


def _index_arrays(key: Any, x: Array) -> list[Array] | None:
    """None, unless the key is only integers and arrays of them."""
    items = key if isinstance(key, tuple) else (key,)
    if any(item is None or item is ... or isinstance(item, slice) for item in items):
        return None
    arrays = [integers(item, x) for item in items]
    return arrays if arrays and all(each.dtype.kind in "iu" for each in arrays) else None


def _add_at(x: Array, key: Any, values: Array) -> None:
    if indices := _index_arrays(key, x):
        _core.add_at(x, indices, values)
    else:
        places = _core.arange(x.size, device=x.device).reshape(x.shape)[key]
        write_flat(x, lambda flat: _core.add_at(flat, [places], values))


def at(function: Any, x: Array, key: Any, values: Array | None) -> None:
    is_sum = function.__name__ in ("add", "subtract") and x.dtype.kind != "b"
    if is_sum and values is not None and _core.can_cast(values, x.dtype, casting="same_kind"):
        return _add_at(x, key, values if function.__name__ == "add" else -cast(values, x.dtype))
    if _host.is_for_numpy((x, values)):
        _core.note_write(x)
        with np.errstate(all=None if _core.errstate_needs_checks() else "ignore"):
            function._model.at(view(x), fetched(key), *([] if values is None else [view(values)]))
        return None
    chosen = _core.arange(x.size, device=x.device).reshape(x.shape)[key]
    if values is not None:
        values = _core.broadcast_to(values, chosen.shape).reshape(-1)
    if chosen.size > 0:
        write_flat(x, lambda flat: _apply_at(function, flat, chosen.reshape(-1), values))
    return None


def _apply_at(function: Any, flat: Array, places: Array, values: Array | None) -> None:
    order = _core.argsort(places)
    places = places[order]
    ranks = _core.arange(places.size, device=flat.device) - _core.searchsorted(places, places)
    longest = int(_core.max(ranks)) + 1
    others = [] if values is None else [values[order]]
    if others and _is_reorderable(function) and _core.result_type(flat, values) == flat.dtype:
        runs = others[0].astype(flat.dtype)
        _scan_runs(function, runs, ranks, longest)
        is_last = _core.roll(ranks, -1) == 0
        flat[places[is_last]] = function(flat[places[is_last]], runs[is_last])
        return
    for rank in range(longest):
        is_due = ranks == rank
        flat[places[is_due]] = function(flat[places[is_due]], *(each[is_due] for each in others))
