"""The functions of the operation table. `make format` writes their stub."""

from isthmus import _core

__all__ = list(_core.ELEMENTWISE)
globals().update({name: getattr(_core, name) for name in __all__})
