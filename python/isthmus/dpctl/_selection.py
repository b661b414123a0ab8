"""Listing and choosing devices."""

from collections.abc import Sequence
from enum import Enum
from typing import Any

from isthmus import _core
from isthmus.dpctl import enum_types
from isthmus.dpctl._device import SyclDevice
from isthmus.dpctl._errors import SyclDeviceCreationError


def _wanted(value: Any, choices: type[Enum]) -> str:
    """A part of a filter string, which is empty for any."""
    if not isinstance(value, str | choices):
        raise TypeError(f"expected a {choices.__name__} or its name, not {type(value).__name__}.")
    name = value.strip().lower() if isinstance(value, str) else value.name
    return "" if name == "all" else name


def get_devices(
    backend: enum_types.backend_type | str = enum_types.backend_type.all,
    device_type: enum_types.device_type | str = enum_types.device_type.all,
) -> list[SyclDevice]:
    """The devices present, the host first."""
    parts = [
        _wanted(backend, enum_types.backend_type),
        _wanted(device_type, enum_types.device_type),
    ]
    try:
        found = _core.devices(":".join(parts) if any(parts) else None)
    except ValueError:
        return []
    return [SyclDevice(d) for d in found if d.backend in enum_types.backend_type.__members__]


def get_num_devices(
    backend: enum_types.backend_type | str = enum_types.backend_type.all,
    device_type: enum_types.device_type | str = enum_types.device_type.all,
) -> int:
    return len(get_devices(backend, device_type))


def get_composite_devices() -> list[SyclDevice]:
    return []


def has_cpu_devices() -> bool:
    return bool(get_devices(device_type="cpu"))


def has_gpu_devices() -> bool:
    return bool(get_devices(device_type="gpu"))


def has_accelerator_devices() -> bool:
    return bool(get_devices(device_type="accelerator"))


def select_default_device() -> SyclDevice:
    """The host, unless ISTHMUS_DEVICE names another."""
    return SyclDevice()


def _best_of_type(kind: str) -> SyclDevice:
    default = SyclDevice()
    return default if default.device_type.name == kind else SyclDevice(kind)


def select_cpu_device() -> SyclDevice:
    return _best_of_type("cpu")


def select_gpu_device() -> SyclDevice:
    return _best_of_type("gpu")


def select_accelerator_device() -> SyclDevice:
    return _best_of_type("accelerator")


def _aspect_names(aspects: Any) -> list[str]:
    names = [aspects] if isinstance(aspects, str) else aspects
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise TypeError("aspects are a name, or a sequence of names, such as 'fp64'.")
    for name in names:
        if not hasattr(SyclDevice, f"has_aspect_{name}"):
            raise AttributeError(f"there is no aspect {name!r}.")
    return [f"has_aspect_{name}" for name in names]


def select_device_with_aspects(
    required_aspects: str | Sequence[str], excluded_aspects: str | Sequence[str] | None = None
) -> SyclDevice:
    """The default device if it fits, else the first that does."""
    required = _aspect_names(required_aspects)
    excluded = _aspect_names(() if excluded_aspects is None else excluded_aspects)
    for device in (SyclDevice(), *get_devices()):
        if all(getattr(device, name) for name in required) and not any(
            getattr(device, name) for name in excluded
        ):
            return device
    raise SyclDeviceCreationError(
        f"no device has the aspects {required_aspects!r} and lacks {excluded_aspects!r}."
    )
