"""The table of PyTorch's calls that are recorded, and how they read their operands.

Each is a function with PyTorch's arguments. It gives a new Array, which then gets a face, or else
the final result. For whatever it is not sure of it raises one of DECLINES before any write, and
PyTorch then runs the call, or words the error.

Where a gradient is wanted, a Variable stands for the Array, and the same definition is taped.
"""

from collections.abc import Callable
from functools import cache, lru_cache, reduce
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import torch

from isthmus import _core
from isthmus._core import Array
from isthmus._fusion.gradients.tape import Variable
from isthmus._fusion.standin import REFUSALS
from isthmus._fusion.torch.faces import (
    OUR_TYPES,
    TORCH_TYPES,
    Face,
    LazyStandin,
    can_be_tensor,
    can_have_face,
    has_views,
)
from isthmus._fusion.torch.taping import before_write, open_tape

Function = TypeVar("Function", bound=Callable[..., Any])


class DeclinedError(Exception):
    """PyTorch is to run this call."""


class RejectedError(DeclinedError):
    """PyTorch would reject this call, and an Array takes it."""


ARRAYS = (Array, Variable)
DECLINES = (DeclinedError, KeyError, BufferError, *REFUSALS)


def _types(names: str) -> frozenset[Any]:
    return frozenset(map(_core.dtype_of, names.split()))


BOOL, INT64, FLOAT32 = map(_core.dtype_of, ("bool", "int64", "float32"))
BOOLS = _types("bool")
INTEGERS = _types("uint8 int8 int16 int32 int64")
HALVES = _types("float16 bfloat16")
WIDE_FLOATS = _types("float32 float64")
COMPLEX = _types("complex64 complex128")
EXACT = BOOLS | INTEGERS
FLOATS = HALVES | WIDE_FLOATS
REALS = INTEGERS | FLOATS
INEXACT = FLOATS | COMPLEX
NUMBERS = REALS | COMPLEX
ORDERED = BOOLS | REALS
COMPUTED = BOOLS | NUMBERS
_CATEGORIES = {t: i for i, kind in enumerate((BOOLS, INTEGERS, FLOATS, COMPLEX)) for t in kind}

# By PyTorch's function, and by the name of the method.
FUNCTIONS: dict[Any, Callable[..., Any]] = {}
METHODS: dict[str, Callable[..., Any]] = {}


def records(names: str) -> Callable[[Function], Function]:
    """`exp` is both the function and the method. `Tensor.exp` or `torch.exp` is only that."""

    def register(function: Function) -> Function:
        for name in names.split():
            for path in [name] if "." in name else [f"torch.{name}", f"Tensor.{name}"]:
                parts = path.removeprefix("torch.").split(".")
                theirs = reduce(lambda owner, part: getattr(owner, part, None), parts, torch)
                if theirs is not None:
                    FUNCTIONS[theirs] = function
                    if parts[0] == "Tensor":
                        METHODS[parts[1]] = function
        return function

    return register


def require(condition: object) -> None:
    if not condition:
        raise DeclinedError


def _variable_of(face: Any) -> Any:
    """None, unless it is taped, or is an argument that requires grad."""
    variable = face._variable
    if variable is not None:
        require(variable.tape.is_usable())
        return variable
    if face._standin is face._for_autograd and (array := face._own._array) is not None:
        return open_tape().add_tensor(face._own._known_real, array)
    return None


def _array_if_open(face: Any) -> Any:
    array = face._standin._array if face._variable is None else None
    return _variable_of(face) if array is None else array


def array_of(x: Any) -> Array:
    """Of a face, or of a tensor from outside."""
    if type(x) is Face:
        array: Array | None = _array_if_open(x)
        if array is not None:
            return array
        x = x._standin._real()
    elif type(x) is Array and not x._is_element:
        require(can_be_tensor(x))
        return x
    elif type(x) is Variable:
        return x  # type: ignore[return-value]
    elif issubclass(type(x), LazyStandin):
        return array_of(x._find_face())
    require(can_have_face(x))
    if x.requires_grad:
        if torch.is_grad_enabled():
            return open_tape().add_tensor(x, None)  # type: ignore[return-value]
        x = x.detach()
    return _core.asarray(x, copy=False)


def target_of(x: Any) -> Array:
    """For a write to its memory."""
    array = array_of(x)
    require(type(array) is Array)
    if (owner := _core.tensor_under(array)) is not None:
        before_write(owner)
    return array


def taped_together(a: Any, b: Any) -> tuple[Any, Any]:
    """A constant beside a Variable goes on the tape before it is cast, so that no cast is saved."""
    if type(a) is Variable and type(b) is Array:
        return a, a.tape.add_constant(b)
    return (b.tape.add_constant(a), b) if type(b) is Variable and type(a) is Array else (a, b)


def as_view(x: Any) -> Any:
    """An Array that is no element."""
    return _core.as_view(x) if type(x) is Array else x


def typed_array_of(x: Any, types: frozenset[Any]) -> Array:
    array = array_of(x)
    if array.dtype not in types:
        raise DeclinedError
    return array


def own_array_of(x: Any) -> Array:
    """For a call that may give a view, which a tensor from outside has to get from PyTorch."""
    array: Array | None = _array_if_open(x) if type(x) is Face else None
    if array is None:
        raise DeclinedError
    return array


def operand_of(x: Any) -> Any:
    """An Array, or one of Python's numbers."""
    kind = type(x)
    if kind is float or kind is int or kind is bool or kind is complex:
        return x
    if kind is not Face and issubclass(kind, np.floating | np.integer):
        return x.item()
    return array_of(x)


@lru_cache(maxsize=256)
def _is_c_ordered(strides: tuple[int, ...]) -> bool:
    """Perhaps with gaps, as a slice has."""
    return all(outer >= inner > 0 for outer, inner in pairwise(strides))


def plain_pair(face: Any, other: Any) -> tuple[Any, Any] | None:
    """A short cut for the most common operands, which need no promotion and no reordering."""
    a = _array_if_open(face)
    if a is None or (dtype := a.dtype) not in FLOATS:
        return None
    if type(other) is not Face:
        is_number = type(other) is float or type(other) is int
        return (a, other) if is_number and dtype in WIDE_FLOATS else None
    b = _array_if_open(other)
    if b is None or b.dtype is not dtype:
        return None
    return (a, b) if _is_c_ordered(a.element_strides) and _is_c_ordered(b.element_strides) else None


def real_number(x: Any) -> Any:
    """For an option such as `alpha`, which may also be a tensor, but is then left to PyTorch."""
    require(issubclass(type(x), float | int | np.floating | np.integer))
    return operand_of(x if type(x) is not bool else int(x))


def _kind_of(x: Any) -> Any:
    return (x.dtype, x.ndim > 0) if type(x) in ARRAYS else type(x)


@cache
def _promote(first: Any, second: Any, default: Any) -> Any:
    def sample(kind: Any) -> Any:
        if type(kind) is not tuple:
            return kind()
        require(kind[0] in COMPUTED)
        return torch.empty((1,) * kind[1], dtype=TORCH_TYPES[kind[0]], device="cpu")

    return OUR_TYPES[torch.result_type(sample(first), sample(second))]


def result_type(a: Any, b: Any) -> Any:
    return _promote(_kind_of(a), _kind_of(b), torch.get_default_dtype())


def as_inexact(dtype: Any) -> Any:
    return OUR_TYPES[torch.get_default_dtype()] if dtype in EXACT else dtype


def cast(x: Any, dtype: Any) -> Any:
    """A number stays one, since it takes the type that it meets."""
    return x.astype(dtype) if type(x) in ARRAYS and x.dtype is not dtype else x


def widened(x: Any) -> Any:
    """PyTorch computes a function of halves in float32, and rounds once."""
    return x.astype(FLOAT32) if type(x) in ARRAYS and x.dtype in HALVES else x


def in_c_order(array: Array) -> Array:
    """Whether `reshape` gives a view depends on the order, so it has to be PyTorch's."""
    return array if array.flags.c_contiguous else array.copy()


@lru_cache(maxsize=1024)
def _order_of(shape: tuple[int, ...], layouts: tuple[Any, ...]) -> list[int]:
    """The axes of an element-wise result from the slowest, as PyTorch sorts them."""
    strides = [
        [0] * (len(shape) - len(own)) + [step * (n > 1) for n, step in zip(own, steps, strict=True)]
        for own, steps in layouts
    ]

    def is_slower(first: int, second: int) -> bool | None:
        for steps in strides:
            if steps[first] and steps[second] and steps[first] != steps[second]:
                return bool(steps[first] > steps[second])
        return None

    axes = list(reversed(range(len(shape))))
    for moved in range(1, len(axes)):
        for place in reversed(range(moved)):
            answer = is_slower(axes[place], axes[moved])
            if answer:
                axes[place], axes[moved], moved = axes[moved], axes[place], place
            elif answer is not None:
                break
    return axes[::-1]


def in_order_of(result: Array, *operands: Any) -> Array:
    """Where operands disagree, PyTorch follows the first, and we take C order."""
    for operand in operands:
        if type(operand) in ARRAYS and not operand.flags.c_contiguous:
            break
    else:
        return result
    layouts = tuple((x.shape, x.element_strides) for x in operands if type(x) in ARRAYS)
    if len(layouts) == 1 or result.ndim < 2:
        return result
    axes = _order_of(result.shape, layouts)
    permuted = _core.permute_dims(result, axes)
    if permuted.flags.c_contiguous:
        return result
    return _core.moveaxis(permuted.copy(), tuple(range(result.ndim)), axes)


def write(x: Any, values: Any) -> Any:
    """The end of an in-place operation."""
    target: Any = array_of(x)
    require(values.shape == target.shape)
    require(_CATEGORIES[values.dtype] <= _CATEGORIES[target.dtype])
    if type(target) is Array:
        require(type(values) is Array)
        target_of(x)[...] = values
        return x
    # A taped face takes the new value for its own, if nothing else can tell.
    require(type(x) is Face and x._variable is not None)
    require(x._viewed is None and not has_views(x))
    require(torch.is_grad_enabled() and not target.tape.is_read_later(target))
    values = cast(values, target.dtype)
    require(type(values) is Variable and values.element_strides == target.element_strides)
    x.__dict__["_variable"] = values
    target.tape.finished = len(target.tape.entries)
    return x


def axis_of(dim: Any, ndim: int) -> int:
    require(type(dim) is int and -ndim <= dim < ndim)
    return int(dim % ndim)


def integers_of(given: tuple[Any, ...]) -> tuple[int, ...]:
    """Of `f(2, 3)` or `f((2, 3))`."""
    items = given[0] if len(given) == 1 and isinstance(given[0], tuple | list) else given
    require(given and all(type(item) is int for item in items))
    return tuple(items)
