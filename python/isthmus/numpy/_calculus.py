"""Differences, integrals, interpolation and convolution of sampled values."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from isthmus import _core
from isthmus._core import Array
from isthmus._functions.widening import widen
from isthmus._fusion import fuse
from isthmus._runtime.errstate import unchecked
from isthmus.numpy._arguments import (
    NUMBERS,
    UnsupportedError,
    as_array,
    axis_index,
    axis_tuple,
    cast,
    check_choice,
    inexact,
    is_inexact,
    operands,
    oriented,
    part,
    together,
    with_rank,
)
from isthmus.numpy._host import numpys_on_host
from isthmus.numpy.lib.stride_tricks import sliding_window_view

if TYPE_CHECKING:
    from isthmus._core import ArrayLike, Axes

__all__ = [
    "convolve", "correlate", "diff", "ediff1d", "gradient", "interp", "trapezoid", "unwrap",
]  # fmt: skip

_FLOAT64 = np.dtype("float64")
# On the host, from here on our passes repay their start.
_MANY_POINTS = 1 << 14
_SAMPLED_POINTS = 256


def diff(
    a: ArrayLike, n: int = 1, axis: int = -1, prepend: ArrayLike = None, append: ArrayLike = None
) -> Array:
    """The differences between neighbours along an axis, taken n times."""
    x = as_array(a)

    def end(values: ArrayLike) -> Array | None:
        if values is None:
            return None
        edge, shape = together(x, values)[1], list(x.shape)
        shape[axis_index(axis, x.ndim)] = 1
        return edge if edge.ndim else _core.broadcast_to(edge, shape)

    return x if n == 0 else _core.diff(x, n=n, axis=axis, prepend=end(prepend), append=end(append))


def ediff1d(ary: ArrayLike, to_end: ArrayLike = None, to_begin: ArrayLike = None) -> Array:
    """The differences between neighbours of the flattened array, between some further values."""
    x = as_array(ary).reshape(-1)
    parts = together(*(each for each in (to_begin, x[1:] - x[:-1], to_end) if each is not None))
    if not all(_core.can_cast(each, x.dtype, casting="same_kind") for each in parts):
        raise TypeError(f"to_begin and to_end must be compatible with {x.dtype}.")
    return (
        parts[0]
        if len(parts) == 1
        else _core.concat([cast(each, x.dtype) for each in parts], axis=None)
    )


@fuse
def _slope(f: Array, gaps: Any, edge_order: int) -> Array:
    """Along the first axis. `gaps` is one distance, or those between all neighbours."""
    result = _core.empty_like(f)
    if type(gaps) in NUMBERS or gaps.ndim == 0:
        result[1:-1] = (f[2:] - f[:-2]) / (2.0 * gaps)
        starts = ends = (gaps, gaps)
    else:
        gaps = oriented(gaps, 0, f.ndim)
        before, after, steps = gaps[:-1], gaps[1:], (f[1:] - f[:-1]) / gaps
        result[1:-1] = (steps[:-1] * after + steps[1:] * before) / (before + after)
        second = min(1, len(gaps) - 1)
        starts, ends = (gaps[0], gaps[second]), (gaps[-1], gaps[-1 - second])
    for place, values, (near, far), sign in ((0, f, starts, 1), (-1, f[::-1], ends, -1)):
        slope = (values[1] - values[0]) / near
        if edge_order == 2:  # of the parabola through three points
            slope = slope + (slope - (values[2] - values[1]) / far) * (near / (near + far))
        result[place] = slope if sign > 0 else -slope
    return result


def gradient(f: ArrayLike, *varargs: ArrayLike, axis: Axes = None, edge_order: int = 1) -> Any:
    """The slope along each axis, by central differences.

    `varargs` are one distance for all axes, or for each a distance or its coordinates.
    """
    x = inexact(together(f, *varargs)[0])
    # NumPy's coordinates are sent to the device as its indices are: xarray's are always NumPy's.
    given = [
        as_array(each, device=x.device) if type(each) is np.ndarray else each for each in varargs
    ]
    axes, spacings = axis_tuple(axis, x.ndim), operands(x, *given)[1:] or [1.0]
    if len(spacings) == 1 and getattr(spacings[0], "ndim", 0) == 0:
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError(f"there are {len(spacings)} spacings for {len(axes)} axes.")
    if edge_order > 2:
        raise ValueError(f"edge_order is 1 or 2, not {edge_order}.")
    slopes = []
    for along, gaps in zip(axes, spacings, strict=True):
        if x.shape[along] <= edge_order:
            raise ValueError(f"a gradient needs {edge_order + 1} elements along axis {along}.")
        if getattr(gaps, "ndim", 0) > 0:
            if gaps.shape != (x.shape[along],):
                raise ValueError(f"distances must be scalars or 1d, and fit axis {along}.")
            gaps = _core.diff(inexact(gaps))
        slopes.append(
            _core.moveaxis(_slope(_core.moveaxis(x, along, 0), gaps, edge_order), 0, along)
        )
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


def trapezoid(y: ArrayLike, x: ArrayLike = None, dx: ArrayLike = 1.0, axis: int = -1) -> Array:
    """The integral along an axis by the trapezoidal rule."""
    values, widths = operands(y, dx) if x is None else together(y, x)
    along = axis_index(axis, values.ndim)
    if x is not None:
        is_vector = widths.ndim == 1
        widths = (
            oriented(_core.diff(widths), along, values.ndim) if is_vector else diff(widths, 1, axis)
        )
    return _area(part(values, along, None, -1), part(values, along, 1), widths, axis)


@fuse
def _area(left: Array, right: Array, widths: Any, axis: int) -> Array:
    return _core.sum(widths * (right + left) * 0.5, axis=axis)


def unwrap(
    p: ArrayLike, discont: float | None = None, axis: int = -1, *, period: float = 2 * math.pi
) -> Array:
    """With whole periods added, so that no step passes `discont`: by default, half a period."""
    x = as_array(p)
    dtype = _core.result_type(x, period)
    x = x.astype(dtype, copy=False)  # so that no unsigned step wraps
    along, steps = axis_index(axis, x.ndim), _core.diff(x, axis=axis)
    half = period / 2 if is_inexact(dtype) else period // 2
    wrapped = (steps + half) % period - half
    if 2 * half == period:  # a step of exactly half a period keeps its sign
        wrapped = _core.where((wrapped == -half) & (steps > 0), half, wrapped)
    is_small = abs(steps) < (period / 2 if discont is None else discont)
    result = x.astype(dtype)
    corrections = _core.cumulative_sum(_core.where(is_small, 0, wrapped - steps), axis=along)
    part(result, along, 1)[...] = part(x, along, 1) + corrections
    return result


def _jumps_about(x: Array, *_: Any) -> bool:
    """NumPy's search starts at the last point's interval, and is slow where that seldom helps."""
    if x.size < _MANY_POINTS:
        return False
    sample = x.reshape(-1)[:_SAMPLED_POINTS]
    falls = int(_core.count_nonzero(sample[1:] < sample[:-1]))
    return _SAMPLED_POINTS // 4 < falls < _SAMPLED_POINTS * 3 // 4


@numpys_on_host("interp", np.interp, unless=_jumps_about)
@fuse
def _interp(x: Array, xp: Array, fp: Array, left: Array | None, right: Array | None) -> Array:
    left, right = fp[0] if left is None else left, fp[-1] if right is None else right
    if fp.dtype.kind == "c":
        result = _interp(x, xp, fp.real, left.real, right.real).astype(fp.dtype)[None]
        result.imag[...] = _interp(x, xp, fp.imag, left.imag, right.imag)
        return result[0]
    below = _core.maximum(_core.searchsorted(xp, x, side="right") - 1, 0)
    above = _core.minimum(below + 1, xp.size - 1)
    x0, x1, y0, y1 = xp[below], xp[above], fp[below], fp[above]
    slope = (y1 - y0) / (x1 - x0)
    # An infinite end makes NaN from its own side, and may not from the other.
    value = slope * (x - x0) + y0
    value = _core.where(value == value, value, slope * (x - x1) + y1)
    value = _core.where((x == x0) | ((value != value) & (y0 == y1)), y0, value)
    value = _core.where(x < xp[0], left, _core.where(x > xp[-1], right, value))
    return _core.where(x == x, value, x) if xp.size > 1 else value


def interp(
    x: ArrayLike,
    xp: ArrayLike,
    fp: ArrayLike,
    left: ArrayLike = None,
    right: ArrayLike = None,
    period: float | None = None,
) -> Array:
    """The values at x of the straight lines between the points (xp, fp). xp must increase."""
    at, knots, values = together(x, xp, fp)
    if "c" in (at.dtype.kind, knots.dtype.kind):
        raise UnsupportedError("x and xp must be real.")
    if knots.ndim != 1 or knots.shape != values.shape or (knots.size == 0 and at.size > 0):
        raise ValueError(
            f"xp and fp must be vectors of the same length, and not empty: their shapes are "
            f"{knots.shape} and {values.shape}."
        )
    at, knots = cast(at, _FLOAT64), cast(knots, _FLOAT64)
    values = cast(values, "complex128" if values.dtype.kind == "c" else _FLOAT64)
    if knots.size == 0:
        return at.astype(values.dtype)
    if period is not None:
        if period == 0:
            raise ValueError("period must be a non-zero value.")
        at, knots, left, right = at % abs(period), knots % abs(period), None, None
        order = _core.argsort(knots)
        knots, values = knots[order], values[order]
        knots = _core.concat([knots[-1:] - abs(period), knots, knots[:1] + abs(period)])
        values = _core.concat([values[-1:], values, values[:1]])
    ends = [
        None if given is None else as_array(given, dtype=values.dtype, device=at.device)
        for given in (left, right)
    ]
    return unchecked(_interp, at, knots, values, *ends)


def _padding(kernel: Array, mode: str) -> tuple[int, int]:
    reach = kernel.size - 1
    return {"full": (reach, reach), "same": (reach - reach // 2, reach // 2)}.get(mode, (0, 0))


def _convolve(signal: Array, kernel: Array, mode: str) -> Array:
    """The kernel is no longer than the signal, and has its type."""
    is_long = type(signal) is Array and signal.size >= max(_MANY_POINTS, 8 * kernel.size)
    if not is_long or signal.dtype.kind != "f" or signal.itemsize < 4:
        return _convolve_padded(signal, kernel, mode)
    # Only the ends meet the padding.
    before, after = _padding(kernel, mode)
    middle = unchecked(_core.vecdot, sliding_window_view(signal, kernel.size), kernel[::-1].copy())
    if before == after == 0:
        return middle
    start = _convolve_padded(signal[: kernel.size], kernel, mode)[:before]
    end = _convolve_padded(signal[-kernel.size :], kernel, mode)[before + 1 :]
    return _core.concat([start, middle, end])


@numpys_on_host("convolve correlate", np.convolve)
def _convolve_padded(signal: Array, kernel: Array, mode: str) -> Array:
    before, after = _padding(kernel, mode)
    padded = _core.zeros(before + signal.size + after, dtype=signal.dtype, device=signal.device)
    is_inside = _core.zeros_like(padded, dtype="bool")
    padded[before : before + signal.size] = signal
    is_inside[before : before + signal.size] = True
    windows, masks = (sliding_window_view(x, kernel.size) for x in (padded, is_inside))
    return unchecked(_weighted, windows, masks, kernel)


@fuse
def _weighted(windows: Array, is_inside: Array, kernel: Array) -> Array:
    """A weight that meets the padding adds nothing, even if it is not finite."""
    terms = _core.where(is_inside, widen(windows) * kernel[::-1], False)
    return cast(_core.sum(terms, axis=1, dtype=terms.dtype), kernel.dtype)


def _signals(a: ArrayLike, v: ArrayLike, mode: Any) -> tuple[Array, Array, str]:
    x, y = (with_rank(each, 1) for each in together(a, v))
    if x.ndim > 1 or y.ndim > 1 or 0 in (x.size, y.size):
        raise ValueError(f"a and v must be vectors and cannot be empty: {x.shape} and {y.shape}.")
    modes = ("valid", "same", "full")
    if mode is None:
        raise TypeError(f"mode must be one of {modes}, not None.")
    check_choice("mode", mode, (*modes, 0, 1, 2))
    dtype = x.dtype if x.dtype is y.dtype else _core.result_type(x, y)
    return cast(x, dtype), cast(y, dtype), mode if isinstance(mode, str) else modes[mode]


def convolve(a: ArrayLike, v: ArrayLike, mode: Any = "full") -> Array:
    """The discrete convolution of two vectors."""
    x, y, mode = _signals(a, v, mode)
    return _convolve(x, y, mode) if x.size >= y.size else _convolve(y, x, mode)


def correlate(a: ArrayLike, v: ArrayLike, mode: Any = "valid") -> Array:
    """The sums of a[n + k] * conj(v[n]), for each shift k."""
    x, y, mode = _signals(a, v, mode)
    y = y.conj() if y.dtype.kind == "c" else y
    if x.size >= y.size:
        return _convolve(x, y[::-1], mode)
    return _convolve(y, x[::-1], mode)[::-1].copy()
