"""Named results."""

from typing import NamedTuple

from isthmus._core import Array


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


class TopKResult(NamedTuple):
    values: Array
    indices: Array


def make(name: str, fields: tuple[Array, ...]) -> object:
    return globals()[name](*fields)
