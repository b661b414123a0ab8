"""The private names of PyTorch that a subclass of tensors without memory needs.

Only fusion and bridge use them, so a PyTorch that lacks one of them still serves everything else.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.utils._device import DeviceContext
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from isthmus._peers.library import private
from isthmus._peers.torch import is_traced_by_fx
from isthmus._peers.torch_allocator import has_others_mode, without_dispatch

DispatchMode = TorchDispatchMode
make_wrapper = private(torch, "Tensor._make_wrapper_subclass")
# Makes C++ code that asks for a wrapper's memory raise. It would get a null pointer.
guard_memory = private(torch, "_C._set_throw_on_mutable_data_ptr")
has_storage = private(torch, "_C._has_storage")
storage_address = private(torch, "_C._storage_address")
version_of = private(torch, "Tensor._version").__get__
without_subclasses = private(torch, "_C.DisableTorchFunctionSubclass")
is_autocasting = private(torch, "_C._is_any_autocast_enabled")
is_batched = private(torch, "_C._functorch.is_legacy_batchedtensor")
set_grad_enabled = private(torch, "_C._set_grad_enabled")
# The pair of functions with which tensors are saved for backward, or None.
saving_hooks = partial(private(torch, "_C._autograd._top_saved_tensors_default_hooks"), True)

_pop_saving_hooks = private(torch, "_C._autograd._pop_saved_tensors_default_hooks")
_push_saving_hooks = private(torch, "_C._autograd._push_saved_tensors_default_hooks")
_FunctionBase = private(torch, "autograd.function._SingleLevelFunction")
without_functions = private(torch, "_C.DisableTorchFunction")
is_transformed_by_functorch = private(torch, "_C._are_functorch_transforms_active")
_mode_of = private(torch, "_C._get_dispatch_mode")
_FAKE_MODE = private(torch, "_C._TorchDispatchModeKey.FAKE")
_has_function_mode = private(torch, "_C._is_torch_function_mode_enabled")
_function_modes = private(torch, "overrides._get_current_function_mode_stack")
_is_tracing = private(torch, "_C._is_tracing")
_is_forward_mode_enabled = private(torch, "_C._is_fwd_grad_enabled")
_can_share_data = private(torch, "_has_compatible_shallow_copy_type")
_is_inference_mode = torch.is_inference_mode_enabled

# Its registrations end with it.
_library = torch.library.Library("aten", "IMPL")


def is_transformed() -> bool:
    """Whether a tracer, a transform or a mode must see each operation."""
    return bool(
        is_transformed_by_functorch()
        or has_others_mode()
        or _is_tracing()
        or forward_ad._current_level >= 0
        # torch.set_default_device is a mode too, which only concerns functions without operands.
        or (_has_function_mode() and any(type(m) is not DeviceContext for m in _function_modes()))
    )


def is_staged() -> bool:
    """Whether this call is being made into a graph, as by make_fx and torch.export."""
    return is_traced_by_fx() or _mode_of(_FAKE_MODE) is not None


def fake_tensors() -> Any:
    """A context that makes tensors without values. Work on those gives only shapes and types."""
    return private(torch, "_subclasses.FakeTensorMode")(allow_non_fake_inputs=True)


def is_fake(tensor: Any) -> bool:
    return isinstance(tensor, private(torch, "_subclasses.FakeTensor"))


def needs_own_operations() -> bool:
    """Whether tensors have no values for us, or have tangents or batches that we would lose."""
    return bool(is_transformed_by_functorch() or forward_ad._current_level >= 0 or is_staged())


def is_traced() -> bool:
    return bool(_is_tracing() or is_traced_by_fx())


def is_in_custom_forward() -> bool:
    """Whether the `forward` of an autograd.Function is running. That turns forward mode off."""
    return not (_is_forward_mode_enabled() or _is_inference_mode())


def share_data(wrapper: Any, tensor: Any) -> None:
    """Gives the wrapper the tensor's memory and layout."""
    with without_functions(), without_dispatch():
        torch.Tensor.data.__set__(wrapper, tensor)


def apply_directly(function: Any) -> Callable[..., Any]:
    """An autograd.Function's `apply`, without the checks that cost as much again."""
    apply: Callable[..., Any] = super(_FunctionBase, function).apply
    return apply


def before_custom_functions(prepare: Callable[[Any], Any]) -> None:
    """Has each argument of any autograd.Function replaced by `prepare(argument)`.

    `apply` asks no subclass. It would take a wrapper that has no history yet for a constant.
    """

    def apply(cls: Any, /, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = tuple(map(prepare, args)), {k: prepare(v) for k, v in kwargs.items()}
        return super(_FunctionBase, cls).apply(*args, **kwargs)

    _FunctionBase.apply = classmethod(apply)


@contextmanager
def _unusual_state_set_aside(hooks: Any) -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(without_functions())
        stack.enter_context(_disable_current_modes())
        stack.enter_context(
            private(torch, "_functorch.pyfunctorch").temporarily_clear_interpreter_stack()
        )
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(with_autograd_keys())
        if _is_tracing():
            set_tracing_state = private(torch, "_C._set_tracing_state")
            stack.callback(set_tracing_state, private(torch, "_C._get_tracing_state")())
            set_tracing_state(None)
        while saving_hooks() not in (hooks, None):
            stack.callback(_push_saving_hooks, *saving_hooks())
            _pop_saving_hooks()
        yield


_UNCHANGED = nullcontext()
_is_key_excluded = private(torch, "_C._dispatch_tls_is_dispatch_key_excluded")
_AUTOGRAD_KEY = private(torch, "_C.DispatchKey.AutogradFunctionality")


def plain_autograd(hooks: Any) -> Any:
    """A context in which autograd records, under these saving hooks, and nothing else does."""
    is_plain = (
        torch.is_grad_enabled()
        and saving_hooks() == hooks
        and not (is_transformed() or _is_inference_mode() or _is_key_excluded(_AUTOGRAD_KEY))
    )
    return _UNCHANGED if is_plain else _unusual_state_set_aside(hooks)


@contextmanager
def with_autograd_keys() -> Iterator[None]:
    """Within __torch_dispatch__, which PyTorch calls below autograd."""
    exclude = private(torch, "_C._SetExcludeDispatchKeyGuard")
    with (
        exclude(_AUTOGRAD_KEY, False),
        exclude(private(torch, "_C.DispatchKey.ADInplaceOrView"), False),
    ):
        yield


def map_batch(function: Callable[[list[Any]], Any], tensors: list[Any]) -> list[tuple[Any, Any]]:
    """For the batches of `is_grads_batched`, which few operations take. `function` gets the tensors
    of one example, and gives pairs of a key and a tensor."""
    remove, add = private(torch, "_remove_batch_dim"), private(torch, "_add_batch_dim")
    # Without that level, a tensor is expanded to the size that is given.
    sizes = ((level, len(remove(x, level, 0, 0))) for level in range(64) for x in tensors)
    level, size = next(pair for pair in sizes if pair[1] > 0)
    batches = [remove(x, level, size, 0) for x in tensors]
    results = [dict(function([batch[i] for batch in batches])) for i in range(size)]
    return [
        (key, add(torch.stack([each[key] for each in results]), 0, level)) for key in results[0]
    ]


def writes_operand(operator: Any) -> bool:
    return bool(private(operator, "_schema").is_mutable)


def named_arguments(operator: Any, args: Any, kwargs: Any) -> tuple[dict[str, Any], list[Any]]:
    """A call's arguments by their names, and those that it declares to write."""
    parameters = private(operator, "_schema").arguments
    given = dict(zip((each.name for each in parameters), args, strict=False)) | kwargs
    return given, [given.get(each.name) for each in parameters if each.is_write]


def copy_saved_tensor(node: Any, position: int) -> None:
    """Makes a node hold a copy of a tensor that it has saved."""
    private(node, "_raw_saved_tensors")[position].register_hooks(torch.clone, lambda copy: copy)


class _Link(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, tensor: Any, wrappers: list[Any]) -> Any:
        return wrappers[0]

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return gradient, None


_link = apply_directly(_Link)


def share_gradient(wrapper: Any, tensor: Any) -> None:
    """Makes the wrapper's gradient flow to the tensor, for C++ code that asks no subclass."""
    if _is_inference_mode():
        return
    was_enabled = torch.is_grad_enabled()
    set_grad_enabled(True)
    try:
        with without_functions(), plain_autograd(saving_hooks()):
            _link(tensor, [wrapper])
    finally:
        set_grad_enabled(was_enabled)


def before_data_is_taken(prepare: Callable[[Any], object]) -> None:
    """Has `prepare(other)` called in `tensor.data = other`, where either has __torch_dispatch__.

    That statement asks no subclass, and would leave `tensor` with a wrapper's null pointer. Its one
    call to the dispatcher is this check, and only such subclasses have this key.
    """

    def check(tensor: Any, other: Any) -> Any:
        prepare(other)
        with without_functions(), without_dispatch():
            return _can_share_data(tensor, other)

    _library.impl("_has_compatible_shallow_copy_type", check, "PythonTLSSnapshot")
