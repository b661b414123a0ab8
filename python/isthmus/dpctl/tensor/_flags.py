"""usm_ndarray.flags."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from isthmus.dpctl.tensor._array import usm_ndarray

_C, _F, _WRITABLE = 1, 2, 4
_KEYS = {
    "C": "c_contiguous",
    "C_CONTIGUOUS": "c_contiguous",
    "F": "f_contiguous",
    "F_CONTIGUOUS": "f_contiguous",
    "W": "writable",
    "WRITABLE": "writable",
    "FC": "fc",
    "FNC": "fnc",
    "FORC": "forc",
    "CONTIGUOUS": "forc",
}


class Flags:
    """A snapshot, which also acts as its integer. Setting `writable` changes the array."""

    __slots__ = ("_array", "flags")

    def __init__(
        self, array: usm_ndarray, c_contiguous: bool, f_contiguous: bool, writable: bool
    ) -> None:
        self._array = array
        self.flags = _C * c_contiguous | _F * f_contiguous | _WRITABLE * writable

    @property
    def c_contiguous(self) -> bool:
        return bool(self.flags & _C)

    @property
    def f_contiguous(self) -> bool:
        return bool(self.flags & _F)

    @property
    def writable(self) -> bool:
        return bool(self.flags & _WRITABLE)

    @writable.setter
    def writable(self, value: bool) -> None:
        if not isinstance(value, bool):
            raise TypeError(f"writable takes a bool, not {type(value).__name__}.")
        self._array._set_writable(value)
        self.flags = self.flags & ~_WRITABLE | _WRITABLE * value

    writeable = writable

    @property
    def fc(self) -> bool:
        return self.c_contiguous and self.f_contiguous

    @property
    def forc(self) -> bool:
        return self.c_contiguous or self.f_contiguous

    contiguous = forc

    @property
    def fnc(self) -> bool:
        return self.f_contiguous and not self.c_contiguous

    def __getitem__(self, key: str) -> bool | None:
        return getattr(self, _KEYS[key]) if key in _KEYS else None

    def __setitem__(self, key: str, value: bool) -> None:
        if _KEYS.get(key) != "writable":
            raise ValueError(f"only 'W' or 'WRITABLE' can be set, not {key!r}.")
        self.writable = value

    def __index__(self) -> int:
        return self.flags

    def __and__(self, bits: int) -> int:
        return self.flags & bits

    __rand__ = __and__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Flags | int) and self.flags == int(other)

    def __repr__(self) -> str:
        return "\n".join(
            f"  {key} : {self[key]}" for key in ("C_CONTIGUOUS", "F_CONTIGUOUS", "WRITABLE")
        )
