"""The activations, normalisations and losses of torch.nn.functional."""

import math
from collections.abc import Callable
from typing import Any

import torch

from isthmus import _core, special
from isthmus._core import Array
from isthmus._fusion.gradients.derivatives import at_least, at_most, detached, ix
from isthmus._fusion.gradients.tape import SPELLINGS, Rule
from isthmus._fusion.torch.elementwise import relu
from isthmus._fusion.torch.faces import OUR_TYPES, Face
from isthmus._fusion.torch.operands import (
    FLOATS,
    INT64,
    ORDERED,
    WIDE_FLOATS,
    array_of,
    axis_of,
    cast,
    in_c_order,
    integers_of,
    real_number,
    records,
    require,
    typed_array_of,
    widened,
    write,
)
from isthmus._fusion.torch.reductions import vector_norm
from isthmus._fusion.torch.taping import uncast


def _activation(function: Callable[..., Array]) -> Callable[..., Array]:
    """Records the function of that name. torch.nn.functional passes `inplace` by name."""

    @records(f"nn.functional.{function.__name__.lstrip('_')}")
    def activation(x: Any, *args: Any, inplace: bool = False, **kwargs: Any) -> Any:
        array = typed_array_of(x, FLOATS)
        result = cast(function(widened(array), *args, **kwargs), array.dtype)
        return write(x, result) if inplace else result

    return function


@records("nn.functional.relu")
def _relu(x: Any, inplace: bool = False) -> Any:
    return write(x, relu(x)) if inplace else relu(x)


# Differentiated step by step, these would make NaN of an overflow that their values survive.


def _of_silu(g: Any, x: Any) -> Any:
    gate = ix.expit(x)
    return g * gate * (1 + x * (1 - gate))


# (1 + tanh(u)) / 2 is the logistic function of 2u, which is cheaper.
_LINEAR = 2 * math.sqrt(2 / math.pi)
_CUBIC = _LINEAR * 0.044715


def _of_gelu_by_tanh(g: Any, x: Any) -> Any:
    gate = ix.expit(x * (_LINEAR + _CUBIC * (x * x)))
    return g * gate * (1 + x * (1 - gate) * (_LINEAR + 3 * _CUBIC * (x * x)))


def _of_mish(g: Any, x: Any) -> Any:
    gate = ix.tanh(ix.logaddexp(x, 0))
    return g * (gate + x * ix.expit(x) * (1 - gate * gate))


def _softplus_of(x: Any, beta: float, threshold: float) -> Any:
    scaled = x * beta
    return _core.where(scaled > threshold, x, _core.log1p(_core.exp(scaled)) / beta)


_SILU = Rule(lambda x: x / (1 + _core.exp(-x)), _of_silu)
_GELU_BY_TANH = Rule(
    lambda x: x / (1 + _core.exp(x * (-_LINEAR - _CUBIC * (x * x)))), _of_gelu_by_tanh
)
_ELU = Rule(
    lambda x, alpha: _core.where(x > 0, x, _core.expm1(x) * alpha),
    lambda g, x, alpha: ix.where(x > 0, g, g * alpha * ix.exp(at_most(x, 0))),
)
_SOFTPLUS = Rule(
    _softplus_of,
    lambda g, x, beta, threshold: ix.where(x * beta > threshold, g, g * ix.expit(x * beta)),
)
_MISH = Rule(lambda x: x * _core.tanh(_core.log1p(_core.exp(x))), _of_mish)
_LOGSIGMOID = Rule(
    lambda x: _core.minimum(x, 0) - _core.log1p(_core.exp(-abs(x))), lambda g, x: g * ix.expit(-x)
)
_HARDTANH = Rule(
    lambda x, low, high: _core.minimum(_core.maximum(x, low), high),
    lambda g, x, low, high: ix.where((x <= low) | (x >= high), 0, g),
)


@_activation
def _silu(x: Array) -> Any:
    return _SILU(x)


@_activation
def _gelu(x: Array, *, approximate: str = "none") -> Any:
    if approximate == "none":
        return 0.5 * x * (1 + special.erf(x * math.sqrt(0.5)))
    require(approximate == "tanh")
    return _GELU_BY_TANH(x)


@_activation
def _leaky_relu(x: Array, negative_slope: float = 0.01) -> Array:
    return _core.where(x > 0, x, x * real_number(negative_slope))


@_activation
def _elu(x: Array, alpha: float = 1.0) -> Any:
    return _ELU(x, alpha=real_number(alpha))


@_activation
def _softplus(x: Array, beta: float = 1.0, threshold: float = 20.0) -> Any:
    return _SOFTPLUS(x, beta=real_number(beta), threshold=real_number(threshold))


@_activation
def _mish(x: Array) -> Any:
    return _MISH(x)


@_activation
def _logsigmoid(x: Array) -> Any:
    return _LOGSIGMOID(x)


@_activation
def _hardtanh(x: Array, min_val: float = -1.0, max_val: float = 1.0) -> Any:
    low, high = real_number(min_val), real_number(max_val)
    require(low <= high)
    return _HARDTANH(x, low=low, high=high)


@_activation
def _relu6(x: Array) -> Array:
    return _hardtanh(x, 0, 6)


@records("nn.functional.dropout")
def _dropout(x: Any, p: float = 0.5, training: bool = True, inplace: bool = False) -> Any:
    require(type(x) is Face and 0 <= real_number(p) <= 1 and (p == 0 or not training))
    return x


def _largest(x: Array, axis: int) -> Any:
    """To shift a line by, which changes no softmax, and so needs no gradient."""
    return _core.max(detached(x), axis=axis, keepdims=True)


def _softmax(name: str, finish: Callable[[Array, Array, Array], Array]) -> None:
    @records(f"{name} special.{name} nn.functional.{name}")
    def softmax(x: Any, dim: int, dtype: Any = None, _stacklevel: int = 3) -> Any:
        array = typed_array_of(x, ORDERED)
        array = array if dtype is None else cast(array, OUR_TYPES[dtype])
        require(array.dtype in FLOATS)
        wide, axis = widened(array), axis_of(dim, array.ndim)
        shifted = wide - _largest(wide, axis)
        powers = _core.exp(shifted)
        total = _core.sum(powers, axis=axis, keepdims=True)
        return in_c_order(cast(finish(shifted, powers, total), array.dtype))


_softmax("softmax", lambda shifted, powers, total: powers / total)
_softmax("log_softmax", lambda shifted, powers, total: shifted - _core.log(total))


def _read_classes(classes: Array, ignored: int, count: int) -> tuple[Array, Array]:
    """The index to pick, which for a negative class is out of range too; and whether it counts."""
    is_counted = classes != ignored
    return _core.where(is_counted, _core.where(classes < 0, count, classes), 0), is_counted


def _losses(name: str, loss_of: Callable[[Array, Array], Array]) -> None:
    @records(f"nn.functional.{name}")
    def loss(
        x: Any,
        target: Any,
        weight: Any = None,
        size_average: Any = None,
        ignore_index: int = -100,
        reduce: Any = None,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> Any:
        array, classes = typed_array_of(x, FLOATS), array_of(target)
        require(weight is size_average is reduce is None and label_smoothing == 0)
        require(array.ndim == 2 and classes.shape == array.shape[:1] and type(classes) is Array)
        require(type(ignore_index) is int and reduction in ("none", "sum", "mean"))
        require(classes.dtype is INT64 and classes.device == array.device and array.size > 0)
        # In a call of its own, so that a cast that is still pending need not be stored.
        given = classes, ignore_index, array.shape[1]
        index, is_counted = _core.call_unrecorded(_core.call_fused, _read_classes, given, {}, None)
        chosen = SPELLINGS["take_along_axis"](uncast(array), index[:, None], 1)
        chosen = widened(cast(chosen, array.dtype))
        losses = _core.where(is_counted, loss_of(widened(array), chosen)[:, 0], 0)
        if reduction == "mean":
            losses = _core.sum(losses) / _core.sum(is_counted.astype(losses.dtype))
        return cast(_core.sum(losses) if reduction == "sum" else losses, array.dtype)


def _cross_entropy(logits: Array, chosen: Array) -> Any:
    largest = _largest(logits, 1)
    total = _core.sum(_core.exp(logits - largest), axis=1, keepdims=True)
    return _core.log(total) - (chosen - largest)


_losses("cross_entropy", _cross_entropy)
_losses("nll_loss", lambda _, chosen: -chosen)


def _last_axes(array: Array, normalized_shape: Any) -> tuple[int, ...]:
    shape = integers_of((normalized_shape,))
    require(shape and array.shape[-len(shape) :] == shape)
    return tuple(range(-len(shape), 0))


def _parameter(tensor: Any, array: Array, axes: tuple[int, ...]) -> Any:
    values = array_of(tensor)
    require(values.dtype is array.dtype and values.shape == array.shape[-len(axes) :])
    return widened(values)


@records("nn.functional.layer_norm")
def _layer_norm(
    x: Any, normalized_shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Any:
    array = typed_array_of(x, FLOATS)
    wide, axes = widened(array), _last_axes(array, normalized_shape)
    centred = wide - _core.mean(wide, axis=axes, keepdims=True)
    variance = _core.mean(centred * centred, axis=axes, keepdims=True)
    result = centred * _core.rsqrt(variance + real_number(eps))
    if weight is not None:
        result = result * _parameter(weight, array, axes)
    if bias is not None:
        result = result + _parameter(bias, array, axes)
    return in_c_order(cast(result, array.dtype))


@records("torch.rms_norm nn.functional.rms_norm")
def _rms_norm(x: Any, normalized_shape: Any, weight: Any = None, eps: float | None = None) -> Any:
    array = typed_array_of(x, FLOATS if eps is not None else WIDE_FLOATS)
    wide, axes = widened(array), _last_axes(array, normalized_shape)
    least = torch.finfo(x.dtype).eps if eps is None else real_number(eps)
    result = wide * _core.rsqrt(_core.mean(wide * wide, axis=axes, keepdims=True) + least)
    if weight is not None:
        result = result * _parameter(weight, array, axes)
    return in_c_order(cast(result, array.dtype))


@records("nn.functional.normalize")
def _normalize(x: Any, p: float = 2.0, dim: Any = 1, eps: float = 1e-12) -> Any:
    return array_of(x) / at_least(vector_norm(x, p, dim, True), real_number(eps))
