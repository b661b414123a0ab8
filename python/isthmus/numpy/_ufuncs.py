"""Each of NumPy's ufuncs: a native function, or one that is composed from those.

A composed function gets Arrays of the types that NumPy computes in.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from isthmus import _core
from isthmus._core import Array
from isthmus._functions.inspection import finfo
from isthmus._functions.table import NUMPY_NAMES
from isthmus._functions.widening import widen
from isthmus._fusion import fuse
from isthmus._runtime.errstate import unchecked
from isthmus.numpy._host import numpys_on_host
from isthmus.numpy._ufunc import ALL_KINDS, gufunc, ufunc

if TYPE_CHECKING:
    from collections.abc import Callable

    Binary = Callable[[Array, Array], Array]

__all__ = [
    "absolute",
    "acos",
    "acosh",
    "add",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_count",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "cbrt",
    "ceil",
    "conj",
    "conjugate",
    "copysign",
    "cos",
    "cosh",
    "deg2rad",
    "degrees",
    "divide",
    "divmod",
    "equal",
    "exp",
    "exp2",
    "expm1",
    "fabs",
    "float_power",
    "floor",
    "floor_divide",
    "fmax",
    "fmin",
    "fmod",
    "frexp",
    "gcd",
    "greater",
    "greater_equal",
    "heaviside",
    "hypot",
    "invert",
    "isfinite",
    "isinf",
    "isnan",
    "lcm",
    "ldexp",
    "left_shift",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logaddexp2",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "matmul",
    "matvec",
    "maximum",
    "minimum",
    "mod",
    "modf",
    "multiply",
    "negative",
    "nextafter",
    "not_equal",
    "positive",
    "pow",
    "power",
    "rad2deg",
    "radians",
    "reciprocal",
    "remainder",
    "right_shift",
    "rint",
    "sign",
    "signbit",
    "sin",
    "sinh",
    "spacing",
    "sqrt",
    "square",
    "subtract",
    "tan",
    "tanh",
    "true_divide",
    "trunc",
    "vecdot",
    "vecmat",
]  # fmt: skip

_REALS = "buif"


def _native(name: str, kinds: str = ALL_KINDS, composed: Callable[..., Any] | None = None) -> ufunc:
    """For a row of the function table, whose name NumPy has too."""
    native = NUMPY_NAMES[name][1] if name in NUMPY_NAMES else getattr(_core, name)
    return ufunc(getattr(np, name), native, kinds, composed)


def _ordering(strict: Binary, last: Binary) -> Binary:
    """Complex numbers compare by their real parts, and then by their imaginary ones."""

    def compare(x: Array, y: Array) -> Array:
        if x.dtype.kind != "c":
            return last(x, y)
        has_nan = _core.isnan(x.imag) | _core.isnan(y.imag)
        by_real = strict(x.real, y.real) & ~has_nan
        return _core.where(x.real == y.real, last(x.imag, y.imag), by_real)

    return compare


_is_at_most = _ordering(_core.less, _core.less_equal)
_is_at_least = _ordering(_core.greater, _core.greater_equal)


def _extreme(passes: Binary) -> Binary:
    return lambda x, y: _core.where(_core.isnan(x) | passes(x, y), x, y)


def _fmax(x: Array, y: Array) -> Array:
    """The larger operand. A NaN is passed over."""
    return _core.where(_core.isnan(y) | _is_at_least(x, y), x, y)


def _fmin(x: Array, y: Array) -> Array:
    """The smaller operand. A NaN is passed over."""
    return _core.where(_core.isnan(y) | _is_at_most(x, y), x, y)


def _divmod(x: Array, y: Array) -> tuple[Array, Array]:
    """x1 // x2 and x1 % x2."""
    return x // y, x % y


def _fmod(x: Array, y: Array) -> Array:
    """The remainder that has the sign of x1."""
    if x.dtype.kind not in "iu":
        return _core.copysign(abs(x) % abs(y), x)
    rest = x % y
    return _core.where((rest != 0) & ((x < 0) != (y < 0)), rest - y, rest)


def _modf(x: Array) -> tuple[Array, Array]:
    """The fractional part and the whole part, both with the sign of x."""
    whole = _core.trunc(x)
    return _core.copysign(
        _core.where(_core.isinf(x), 0, unchecked(_core.subtract, x, whole)), x
    ), whole


def _heaviside(x: Array, at_zero: Array) -> Array:
    """0 below zero, 1 above, and x2 at zero."""
    return _core.where(x == 0, at_zero, _core.where(x < 0, 0, _core.sign(x)))


def _logaddexp2(x: Array, y: Array) -> Array:
    """log2(2**x1 + 2**x2), without overflow on the way."""
    a, b = widen(x), widen(y)
    gap = _core.where(a == b, 0, -abs(unchecked(_core.subtract, a, b)))
    return _core.maximum(a, b) + _core.log1p(unchecked(_core.exp2, gap)) * math.log2(math.e)


def _deg2rad(x: Array) -> Array:
    """Degrees as radians."""
    return widen(x) * (math.pi / 180)


def _rad2deg(x: Array) -> Array:
    """Radians as degrees."""
    return widen(x) * (180 / math.pi)


def _spacing(x: Array) -> Array:
    """The distance to the next value away from zero. As in NumPy, float16's is the next above."""
    toward = _core.full_like(x, math.inf)
    toward = toward if x.dtype == "float16" else _core.where(x < 0, -toward, toward)
    return _core.where(
        _core.isinf(x), math.nan, unchecked(_core.subtract, _core.nextafter(x, toward), x)
    )


@numpys_on_host("frexp", np.frexp)
@fuse
def _frexp(x: Array) -> tuple[Array, Array]:
    """A mantissa from 0.5 up to 1, and the exponent of two that scales it to x."""
    wide = widen(x)
    digits, bias = (23, 126) if wide.itemsize == 4 else (52, 1022)
    field = 2 * bias + 3
    is_tiny = abs(wide) < finfo(wide.dtype).smallest_normal
    normal = wide * _core.where(is_tiny, 2.0**64, _core.ones_like(wide))
    bits = normal.view(f"int{8 * wide.itemsize}")
    exponent = (bits >> digits & field) - _core.where(is_tiny, bias + 64, bias)
    mantissa = (bits & ~(field << digits) | bias << digits).view(wide.dtype)
    is_plain = _core.isfinite(wide) & (wide != 0)
    return _core.where(is_plain, mantissa, wide), _core.where(is_plain, exponent, 0)


@numpys_on_host("ldexp", np.ldexp)
def _ldexp(x: Array, n: Array) -> Array:
    """x1 * 2**x2."""
    mantissa, exponent = _frexp(widen(x))
    most = 160 if mantissa.itemsize == 4 else 1100
    total = _core.clip(exponent + _core.clip(n, -4 * most, 4 * most), -most, most)
    # The first product is exact, so a subnormal result is rounded once.
    first, second = (_core.exp2(e.astype(mantissa.dtype)) for e in (total // 2, total - total // 2))
    return mantissa * first * second


def _magnitude(x: Array) -> Array:
    """Unsigned, so that the most negative integer has one."""
    return abs(x).astype(f"uint{8 * x.itemsize}")


@numpys_on_host("gcd", np.gcd)
def _gcd(x: Array, y: Array) -> Array:
    """The greatest common divisor."""
    a, b = _core.broadcast_arrays(_magnitude(x), _magnitude(y))
    while _core.any(b):
        a, b = _core.where(b == 0, a, b), unchecked(_core.remainder, a, b)
    return a.astype(x.dtype)[()]


@numpys_on_host("lcm", np.lcm)
def _lcm(x: Array, y: Array) -> Array:
    """The least common multiple."""
    divisor = _magnitude(_gcd(x, y))
    return unchecked(_core.floor_divide, _magnitude(x), divisor) * _magnitude(y)


@numpys_on_host("bitwise_count", np.bitwise_count)
def _bitwise_count(x: Array) -> Array:
    """The number of ones in the absolute value's bits."""
    bits, every_byte = _magnitude(x), (1 << 8 * x.itemsize) // 255
    bits = bits - (bits >> 1 & 0x55 * every_byte)
    bits = (bits & 0x33 * every_byte) + (bits >> 2 & 0x33 * every_byte)
    bits = (bits + (bits >> 4)) & 0x0F * every_byte
    return bits * every_byte >> 8 * (x.itemsize - 1)


def _check_ranks(name: str, x: Array, y: Array, ranks: tuple[int, int]) -> None:
    if x.ndim < ranks[0] or y.ndim < ranks[1]:
        raise ValueError(f"{name} needs at least {ranks} axes, not shapes {x.shape} and {y.shape}.")


def _matvec(x: Array, y: Array) -> Array:
    """Each matrix times each vector."""
    _check_ranks("matvec", x, y, (2, 1))
    return (x @ y[..., None])[..., 0]


def _vecmat(x: Array, y: Array) -> Array:
    """The conjugate of each vector, times each matrix."""
    _check_ranks("vecmat", x, y, (1, 2))
    return ((x.conj() if x.dtype.kind == "c" else x)[..., None, :] @ y)[..., 0, :]


def _vecdot(x: Array, y: Array) -> Array:
    """The sum of conj(x1) * x2 along the last axis."""
    _check_ranks("vecdot", x, y, (1, 1))
    return _core.vecdot(x, y)


def _product(name: str, composed: Binary) -> gufunc:
    # NumPy before 2.2 lacks two of them, and matmul has the same types.
    product = gufunc(getattr(np, name, np.matmul), composed=composed)
    product.__name__ = name
    return product


add = _native("add")
subtract = _native("subtract")
multiply = _native("multiply")
divide = true_divide = _native("divide")
floor_divide = _native("floor_divide")
remainder = mod = _native("remainder")
power = pow = ufunc(np.power, _core.checked_power, ALL_KINDS)
negative = _native("negative")
positive = _native("positive")
absolute = _native("abs")
sign = _native("sign")
square = _native("square")
reciprocal = _native("reciprocal", "fc")
conjugate = conj = _native("conj", "uifc")
fabs = _native("fabs", "f")
float_power = ufunc(np.float_power, _core.pow)
divmod = ufunc(np.divmod, composed=_divmod)
fmod = ufunc(np.fmod, composed=_fmod)
heaviside = ufunc(np.heaviside, composed=_heaviside)
gcd = ufunc(np.gcd, composed=_gcd)
lcm = ufunc(np.lcm, composed=_lcm)

maximum = _native("maximum", _REALS, _extreme(_is_at_least))
minimum = _native("minimum", _REALS, _extreme(_is_at_most))
fmax = ufunc(np.fmax, composed=_fmax)
fmin = ufunc(np.fmin, composed=_fmin)

ceil = _native("ceil")
floor = _native("floor")
trunc = _native("trunc")
rint = _native("rint", "fc")
copysign = _native("copysign", "f")
nextafter = _native("nextafter", "f")
signbit = _native("signbit")
isfinite = _native("isfinite")
isinf = _native("isinf")
isnan = _native("isnan")
modf = ufunc(np.modf, composed=_modf)
frexp = ufunc(np.frexp, composed=_frexp)
ldexp = ufunc(np.ldexp, composed=_ldexp)
spacing = ufunc(np.spacing, composed=_spacing)

sqrt = _native("sqrt")
cbrt = _native("cbrt")
hypot = _native("hypot", "f")
exp = _native("exp")
exp2 = _native("exp2")
expm1 = _native("expm1")
log = _native("log")
log1p = _native("log1p")
log2 = _native("log2")
log10 = _native("log10")
logaddexp = _native("logaddexp", "f")
logaddexp2 = ufunc(np.logaddexp2, composed=_logaddexp2)

sin = _native("sin")
cos = _native("cos")
tan = _native("tan")
arcsin = asin = _native("asin")
arccos = acos = _native("acos")
arctan = atan = _native("atan")
arctan2 = atan2 = _native("atan2", "f")
sinh = _native("sinh")
cosh = _native("cosh")
tanh = _native("tanh")
arcsinh = asinh = _native("asinh")
arccosh = acosh = _native("acosh")
arctanh = atanh = _native("atanh")
deg2rad = ufunc(np.deg2rad, composed=_deg2rad)
radians = ufunc(np.radians, composed=_deg2rad)
rad2deg = ufunc(np.rad2deg, composed=_rad2deg)
degrees = ufunc(np.degrees, composed=_rad2deg)

equal = _native("equal")
not_equal = _native("not_equal")
less = _native("less", _REALS, _ordering(_core.less, _core.less))
less_equal = _native("less_equal", _REALS, _is_at_most)
greater = _native("greater", _REALS, _ordering(_core.greater, _core.greater))
greater_equal = _native("greater_equal", _REALS, _is_at_least)

logical_and = _native("logical_and")
logical_or = _native("logical_or")
logical_xor = _native("logical_xor")
logical_not = _native("logical_not")
bitwise_and = _native("bitwise_and")
bitwise_or = _native("bitwise_or")
bitwise_xor = _native("bitwise_xor")
invert = bitwise_not = bitwise_invert = _native("bitwise_invert")
left_shift = bitwise_left_shift = _native("bitwise_left_shift")
right_shift = bitwise_right_shift = _native("bitwise_right_shift")
bitwise_count = ufunc(np.bitwise_count, composed=_bitwise_count)

matmul = gufunc(np.matmul, _core.matmul, ALL_KINDS)
vecdot = _product("vecdot", _vecdot)
matvec = _product("matvec", _matvec)
vecmat = _product("vecmat", _vecmat)
