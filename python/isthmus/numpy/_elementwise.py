"""The element-wise functions and the comparisons that are no ufuncs."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from isthmus import _core
from isthmus._core import Array
from isthmus._functions import composites
from isthmus._functions.inspection import finfo
from isthmus._functions.widening import widen
from isthmus._fusion import fuse
from isthmus._runtime.errstate import unchecked
from isthmus.numpy._arguments import (
    ABSENT,
    NUMBERS,
    as_array,
    cast,
    inexact,
    is_inexact,
    operands,
    stored,
    together,
)
from isthmus.numpy._ufuncs import equal, maximum, minimum, positive, trunc

if TYPE_CHECKING:
    from isthmus._core import ArrayLike

__all__ = [
    "allclose", "angle", "around", "array_equal", "array_equiv", "clip", "fix", "i0", "imag",
    "isclose", "iscomplex", "isneginf", "isposinf", "isreal", "nan_to_num", "real", "real_if_close",
    "round", "sinc",
]  # fmt: skip


def real(val: ArrayLike) -> Array:
    """A view of the real parts."""
    return as_array(val).real


def imag(val: ArrayLike) -> Array:
    """A view of the imaginary parts."""
    return as_array(val).imag


def angle(z: ArrayLike, deg: bool = False) -> Array:
    """The complex phase, in radians or degrees."""
    x = as_array(z)
    x = x.astype("float64") if x.dtype.kind == "b" else x
    radians = _core.angle(widen(x))
    result = radians * (180 / math.pi) if deg else radians
    return cast(result, x.dtype) if x.dtype.kind in "fV" else result


def real_if_close(a: ArrayLike, tol: float = 100) -> Array:
    """The real parts, if all imaginary ones are below `tol`, which past 1 counts epsilons."""
    x = as_array(a)
    if x.dtype.kind != "c":
        return x
    bound = tol * finfo(x.dtype).eps if tol > 1 else tol
    return x.real if _core.all(abs(x.imag) < bound) else x


def iscomplex(x: ArrayLike) -> Array:
    """Whether each imaginary part is not zero."""
    return imag(x) != 0


def isreal(x: ArrayLike) -> Array:
    """Whether each imaginary part is zero."""
    return imag(x) == 0


def _is_infinity(x: ArrayLike, infinity: float, out: ArrayLike) -> Array:
    values = as_array(x)
    if values.dtype.kind == "c":
        raise TypeError("a complex infinity has no sign.")
    result: Array = equal(values, infinity, out=out)
    return result


def isposinf(x: ArrayLike, out: ArrayLike = None) -> Array:
    """Whether each element is inf."""
    return _is_infinity(x, math.inf, out)


def isneginf(x: ArrayLike, out: ArrayLike = None) -> Array:
    """Whether each element is -inf."""
    return _is_infinity(x, -math.inf, out)


def fix(x: ArrayLike, out: ArrayLike = None) -> Array:
    """Rounded towards zero."""
    result: Array = trunc(x, out=out)
    return result


def round(a: ArrayLike, decimals: int = 0, out: ArrayLike = None) -> Array:
    """Rounded to so many decimal places; of two nearest values, the even one."""
    x = as_array(a)
    return stored(
        (x.astype("float16") if x.dtype.kind == "b" else x).round(decimals), out, "same_kind"
    )


def clip(
    a: ArrayLike,
    a_min: ArrayLike | None = ABSENT,
    a_max: ArrayLike | None = ABSENT,
    out: ArrayLike = None,
    *,
    min: ArrayLike | None = ABSENT,
    max: ArrayLike | None = ABSENT,
    **kwargs: Any,
) -> Array:
    """Brought within the bounds that are not None. The result has the common type of all three."""
    if a_min is ABSENT and a_max is ABSENT:
        a_min, a_max = (None if bound is ABSENT else bound for bound in (min, max))
    elif a_min is ABSENT or a_max is ABSENT:
        raise TypeError("clip needs both a_min and a_max, of which either may be None.")
    elif min is not ABSENT or max is not ABSENT:
        raise ValueError("give a_min and a_max, or min and max, and not both pairs.")
    if type(a) is Array and type(a_min) in _WEAK and type(a_max) in _WEAK:
        x, low, high = a, a_min, a_max
    else:
        x, *given = operands(a, *(bound for bound in (a_min, a_max) if bound is not None))
        low, high = None if a_min is None else given[0], None if a_max is None else given[-1]
        dtype = _core.result_type(x, *given)
        if type(x) in NUMBERS:
            x = together(x, *given)[0]
        x = cast(x, dtype)
    if not kwargs and x.dtype.kind != "c":
        return _core.clip(x, low, high, out=out)
    if x.dtype.kind != "c":
        x = _core.clip(x, low, high)
    else:
        x = x if low is None else maximum(x, low)
        x = x if high is None else minimum(x, high)
    result: Array = positive(x, out=out, **kwargs)
    return result


_WEAK = (int, float, type(None))


def nan_to_num(
    x: ArrayLike,
    copy: bool | None = True,
    nan: ArrayLike = 0.0,
    posinf: ArrayLike = None,
    neginf: ArrayLike = None,
) -> Array:
    """With numbers for NaN and the infinities: by default 0, and the type's extremes."""
    source = as_array(x, copy=None if copy else copy)
    if not is_inexact(source.dtype):
        result = source.copy("K") if copy else source
        return result if result.ndim else result[()]
    result = _core.empty_like(source) if copy else source
    largest = finfo(source.dtype).max
    given = (nan, largest if posinf is None else posinf, -largest if neginf is None else neginf)
    is_complex = source.dtype.kind == "c"
    for out, values in (
        [(result.real, source.real), (result.imag, source.imag)]
        if is_complex
        else [(result, source)]
    ):
        _replace_non_finite(out, posinf is neginf is None, *operands(values, *given))
    return result if result.ndim else result[()]


@fuse
def _replace_non_finite(
    out: Array, are_extremes: bool, x: Array, for_nan: Any, above: Any, below: Any
) -> None:
    if are_extremes:
        number = _core.clip(x, below, above)
    else:
        number = _core.where(x == -math.inf, below, _core.where(x == math.inf, above, x))
    _core.where(_core.isnan(x), for_nan, number, out=out)


def sinc(x: ArrayLike) -> Array:
    """sin(pi * x) / (pi * x), and 1 at zero."""
    return _sinc(inexact(as_array(x)))


@fuse
def _sinc(values: Array) -> Array:
    turned = _core.where(values == 0, 1e-20, widen(values) * math.pi)
    return cast(_core.sin(turned) / turned, values.dtype)


_I0_SERIES = [1 / math.factorial(k) ** 2 for k in range(36)]
_I0_TAIL = [math.prod(range(1, 2 * k, 2)) ** 2 / math.factorial(k) / 8**k for k in range(20)]


def _horner(coefficients: list[float], x: Any) -> Any:
    total: Any = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


@fuse
def _i0(values: Array) -> Array:
    """The power series up to 20, and from there the asymptotic one. All terms are positive."""
    x = abs(values).astype("float64")
    near = _horner(_I0_SERIES, x * x / 4)
    far = _horner(_I0_TAIL, 1 / x) * _core.exp(x) / _core.sqrt(2 * math.pi * x)
    return cast(_core.where(x < 20, near, far), values.dtype)


def i0(x: ArrayLike) -> Array:
    """The modified Bessel function of the first kind and order 0."""
    values = inexact(as_array(x))
    if values.dtype.kind == "c":
        raise TypeError("i0 is not supported for complex values.")
    return unchecked(_i0, values)


def isclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-5,
    atol: ArrayLike = 1e-8,
    equal_nan: bool = False,
) -> Array:
    """Whether abs(a - b) <= atol + rtol * abs(b). An infinity is close only to itself."""
    x, y, relative, absolute = operands(a, b, rtol, atol)
    return _isclose(x, y, relative, absolute, equal_nan)


_isclose = fuse(composites.isclose)


def allclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-5,
    atol: ArrayLike = 1e-8,
    equal_nan: bool = False,
) -> bool:
    """Whether `isclose` holds everywhere."""
    return bool(_core.all(isclose(a, b, rtol, atol, equal_nan)))


def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> bool:
    """Whether the shapes and all elements are equal."""
    x, y = together(a1, a2)
    if x.shape != y.shape:
        return False
    return bool(_core.all((x == y) | (_core.isnan(x) & _core.isnan(y)) if equal_nan else x == y))


def array_equiv(a1: ArrayLike, a2: ArrayLike) -> bool:
    """Whether the shapes broadcast, and all elements are then equal."""
    x, y = together(a1, a2)
    lengths = zip(x.shape[::-1], y.shape[::-1], strict=False)
    return all(m == n or 1 in (m, n) for m, n in lengths) and bool(_core.all(x == y))


around = round
