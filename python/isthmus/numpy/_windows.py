"""Tapering windows of M points, on the default device."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from isthmus import _core
from isthmus._fusion import fuse
from isthmus.numpy._elementwise import i0

if TYPE_CHECKING:
    from collections.abc import Callable

    from isthmus._core import Array

__all__ = ["bartlett", "blackman", "hamming", "hanning", "kaiser"]


@fuse
def _window(height_at: Callable[[Array], Array], count: float) -> Array:
    """Its positions go from -1 to 1. A single point is the middle."""
    return height_at(_core.arange(1 - count, count, 2.0) / (count - 1 if count > 1 else 1))


def bartlett(M: int) -> Array:
    """A triangle."""
    return _window(lambda x: 1 - abs(x), float(M))


def hanning(M: int) -> Array:
    """A raised cosine that ends at zero."""
    return _window(lambda x: 0.5 + 0.5 * _core.cos(math.pi * x), float(M))


def hamming(M: int) -> Array:
    """A raised cosine that cancels the nearest side lobe."""
    return _window(lambda x: 0.54 + 0.46 * _core.cos(math.pi * x), float(M))


def blackman(M: int) -> Array:
    """A sum of three cosines."""
    return _window(
        lambda x: 0.5 * _core.cos(math.pi * x) + (0.42 + 0.08 * _core.cos(2 * math.pi * x)),
        float(M),
    )


def kaiser(M: int, beta: float) -> Array:
    """A Bessel function, which a larger beta narrows."""
    peak = i0(float(beta))
    return _window(lambda x: i0(float(beta) * _core.sqrt(1 - x**2)) / peak, float(M))
