"""The workloads of copies.py: a table of everyday ones, and a seeded sweep of random ones."""

from __future__ import annotations

import math
import random
from dataclasses import dataclass

import numpy as np

MB = 2**20
SWEEP_CASES = 100
SWEEP_CASES_OF_MANY_AXES = 12
TYPES_BY_SIZE = {
    1: ["uint8", "int8"],
    2: ["float16", "int16"],
    4: ["float32", "int32"],
    8: ["float64", "int64", "complex64"],
    16: ["complex128"],
}


@dataclass(frozen=True)
class Case:
    """`base[index].transpose(axes)`, copied into a C-ordered array of `dst_type`."""

    name: str
    base_shape: tuple[int, ...]
    index: tuple[slice, ...]
    axes: tuple[int, ...]
    src_type: str
    dst_type: str

    @property
    def shape(self) -> tuple[int, ...]:
        lengths = [len(range(n)[s]) for n, s in zip(self.base_shape, self.index, strict=True)]
        return tuple(lengths[axis] for axis in self.axes)

    @property
    def nbytes(self) -> int:
        """Read and written. What a step skips does not count, though its cache lines are read."""
        sizes = np.dtype(self.src_type).itemsize + np.dtype(self.dst_type).itemsize
        return math.prod(self.shape) * sizes

    @property
    def description(self) -> str:
        if len(self.axes) > 10:
            return f"{len(self.axes)} axes, shuffled, {self.src_type} to {self.dst_type}"
        text = "x".join(map(str, self.base_shape)) + f" {self.src_type}"
        if any(s.step not in (None, 1) for s in self.index):
            text += " steps " + ",".join(str(s.step) for s in self.index)
        if self.axes != tuple(sorted(self.axes)):
            text += " axes " + "".join(map(str, self.axes))
        return text + (f" to {self.dst_type}" if self.dst_type != self.src_type else "")


def _row(
    name: str,
    shape: tuple[int, ...],
    axes: tuple[int, ...],
    src_type: str,
    dst_type: str | None = None,
    crop: slice = slice(None),
) -> Case:
    return Case(name, shape, (crop,) * len(shape), axes, src_type, dst_type or src_type)


_REVERSED = (5, 4, 3, 2, 1, 0)
TABLES = {
    "cpu": [
        _row("transpose f32", (4096, 4096), (1, 0), "float32"),
        _row("transpose f32, odd", (4095, 4097), (1, 0), "float32"),
        _row("transpose u8", (8192, 8192), (1, 0), "uint8"),
        _row("NHWC u8 to NCHW f32", (128, 224, 224, 3), (0, 3, 1, 2), "uint8", "float32"),
        _row("NCHW to NHWC f16", (64, 256, 56, 56), (0, 2, 3, 1), "float16"),
        _row("reverse six axes, f32", (16,) * 6, _REVERSED, "float32"),
        _row("cast f32 to f16", (2**25,), (0,), "float32", "float16"),
    ],
    "cuda": [
        _row("transpose f32", (8192, 8192), (1, 0), "float32"),
        _row("transpose f32, odd", (8191, 8193), (1, 0), "float32"),
        _row("transpose f16", (16384, 16384), (1, 0), "float16"),
        _row("transpose u8", (16384, 16384), (1, 0), "uint8"),
        _row("NHWC u8 to NCHW f32", (512, 224, 224, 3), (0, 3, 1, 2), "uint8", "float32"),
        _row("NCHW to NHWC f16", (256, 256, 56, 56), (0, 2, 3, 1), "float16"),
        _row("swap the middle axes, f16", (32, 2048, 32, 128), (0, 2, 1, 3), "float16"),
        _row("reverse six axes, f32", (24,) * 6, _REVERSED, "float32"),
        _row("26 axes, c64", (2,) * 26, tuple(random.Random(0).sample(range(26), 26)), "complex64"),
        _row("six odd axes, u8", (23, 25, 27, 29, 31, 21), (4, 2, 5, 0, 3, 1), "uint8"),
        _row("five odd axes, f32", (37, 41, 35, 39, 43), (3, 0, 4, 2, 1), "float32"),
        _row("three odd axes, i16", (501, 499, 503), (2, 0, 1), "int16"),
        _row("crop, f32", (8200, 8200), (0, 1), "float32", crop=slice(3, -5)),
        _row("cast f32 to f16", (2**28,), (0,), "float32", "float16"),
        _row("cast u8 to f32", (2**28,), (0,), "uint8", "float32"),
    ],
}


def _random_type(rng: random.Random) -> str:
    return rng.choice(rng.choice(list(TYPES_BY_SIZE.values())))


def _random_lengths(rng: random.Random, rank: int, elements: float) -> list[int]:
    """Lengths of at least 2, from tiny to huge, whose product is near `elements`."""
    weights = sorted(rng.uniform(0.1, 1) for _ in range(rank))
    lengths = []
    for i, weight in enumerate(weights):
        lengths.append(max(2, round(elements ** (weight / sum(weights[i:])))))
        elements /= lengths[-1]
    rng.shuffle(lengths)
    return lengths


def _random_case(rng: random.Random, number: int, smallest: float, largest: float) -> Case:
    src_type = dst_type = _random_type(rng)
    # NumPy and torch warn of a cast from complex to real.
    while number % 3 == 2 and (
        dst_type == src_type or ("complex" in src_type and "complex" not in dst_type)
    ):
        dst_type = _random_type(rng)
    nbytes = smallest * (largest / smallest) ** rng.random()
    itemsize = max(np.dtype(src_type).itemsize, np.dtype(dst_type).itemsize)
    most_axes = min(26, int(math.log2(nbytes / itemsize)))
    rank = rng.randint(2, 6) if number < SWEEP_CASES else rng.randint(min(7, most_axes), most_axes)
    lengths = _random_lengths(rng, rank, nbytes / itemsize)

    steps = [-1 if rng.random() < 0.15 else 1 for _ in range(rank)]
    if rng.random() < 0.3:
        steps[rng.randrange(rank)] *= rng.choice([2, 2, 3])
    return Case(
        name=f"sweep {number:02}",
        base_shape=tuple(n * abs(step) for n, step in zip(lengths, steps, strict=True)),
        index=tuple(slice(None, None, step) for step in steps),
        axes=tuple(rng.sample(range(rank), rank)),
        src_type=src_type,
        dst_type=dst_type,
    )


def sweep(seed: int, smallest: float, largest: float) -> list[Case]:
    """2 to 6 axes, and then up to 26, in any order, with flips and steps. Every third case casts.

    The larger operand's size in bytes is spread evenly, on a log scale, between the bounds.
    """
    rng = random.Random(seed)
    numbers = range(SWEEP_CASES + SWEEP_CASES_OF_MANY_AXES)
    return [_random_case(rng, number, smallest, largest) for number in numbers]
