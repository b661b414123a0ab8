"""An open file, and the arrays that its header describes."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import io
import math
import mmap
import os
import stat
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from isthmus import _core

# A stream is read in slabs that stay in the cache.
_SLAB_BYTES = 1 << 20
_MOST_AXES = 64


class InputFile:
    """The bytes from `start` to `end` of a seekable file."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self.stream = stream
        self.name = name
        self.start = stream.tell()
        self.end = stream.seek(0, os.SEEK_END)
        # Other classes may have a descriptor that holds other bytes, as GzipFile has.
        is_buffered = type(stream) in (io.BufferedReader, io.BufferedRandom)
        raw = stream.raw if is_buffered else stream  # type: ignore[attr-defined]
        self.descriptor = raw.fileno() if type(raw) is io.FileIO else None
        if self.descriptor is not None:
            stream.flush()

    @classmethod
    def open(cls, path: str, closing: contextlib.ExitStack) -> InputFile:
        def without_waiting(name: str, flags: int) -> int:
            return os.open(name, flags | os.O_NONBLOCK)  # a pipe would wait for a writer

        stream = closing.enter_context(open(path, "rb", opener=without_waiting))  # noqa: SIM115
        if not stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
            raise ValueError(f"{path}: it is not a regular file.")
        os.set_blocking(stream.fileno(), True)
        return cls(stream, path)

    def refuse(self, cause: str) -> NoReturn:
        raise ValueError(f"{self.name}: {cause}") from None

    def read(self, offset: int, count: int) -> bytes:
        self.stream.seek(offset)
        return read_up_to(self.stream, count)

    @functools.cached_property
    def mapped(self) -> NDArray[np.uint8]:
        """It outlives the open file."""
        assert self.descriptor is not None
        return np.frombuffer(mmap.mmap(self.descriptor, self.end, prot=mmap.PROT_READ), np.uint8)

    @contextlib.contextmanager
    def unzipping(self) -> Iterator[None]:
        """Words zipfile's many errors as one."""
        try:
            yield
        except (zipfile.BadZipFile, zlib.error, EOFError, UnicodeError, OverflowError) as error:
            self.refuse(f"the zip archive is truncated or damaged: {error}")
        except (NotImplementedError, RuntimeError) as error:  # a method, or a password
            self.refuse(f"the zip archive cannot be read: {error}")


def is_same_file(descriptor: int, path: str) -> bool:
    """Whether the path still leads to that open file."""
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    except FileNotFoundError:
        return False


def read_up_to(stream: IO[bytes], count: int) -> bytes:
    """Short only at the end, which a raw stream's own `read` does not promise."""
    data = stream.read(count)
    while len(data) < count and (more := stream.read(count - len(data))):
        data += more
    return data


def slabs(shape: tuple[int, ...], itemsize: int, most_bytes: int) -> Iterator[tuple[Any, ...]]:
    """Indices that cut an array into views of at most `most_bytes`, in C order."""
    row_bytes = math.prod(shape[1:]) * itemsize
    if math.prod(shape) * itemsize <= most_bytes:
        if 0 not in shape:
            yield (...,)
    elif row_bytes > most_bytes:
        for row in range(shape[0]):
            yield from ((row, *index) for index in slabs(shape[1:], itemsize, most_bytes))
    else:
        rows = most_bytes // row_bytes
        yield from ((slice(row, row + rows),) for row in range(0, shape[0], rows))


def is_shape(shape: Any) -> bool:
    if not isinstance(shape, list | tuple) or len(shape) > _MOST_AXES:
        return False
    if not all(type(length) is int and 0 <= length < 2**63 for length in shape):
        return False
    return bool(math.prod(length for length in shape if length) < 2**59)


@dataclasses.dataclass(frozen=True)
class Entry:
    """One stored array. Its bytes are known to lie inside the file."""

    file: InputFile
    name: str
    shape: tuple[int, ...]
    # In the host's byte order. None if no Array has this type, and then `type_name` says which.
    stored_dtype: np.dtype[Any] | None
    type_name: str
    nbytes: int
    # From the start of the file, or of the member.
    offset: int
    is_fortran: bool = False
    is_swapped: bool = False
    member: tuple[zipfile.ZipFile, zipfile.ZipInfo] | None = None

    @property
    def label(self) -> str:
        return f"{self.file.name}: {self.name!r}" if self.name else self.file.name

    @property
    def dtype(self) -> np.dtype[Any]:
        if self.stored_dtype is not None:
            return self.stored_dtype
        advice = " isthmus.load can leave it out, with keys=." if self.name else ""
        if self.type_name in ("|V1", "|V2"):
            advice += (
                " NumPy stores bfloat16 and float8 that way: read it there, and view it as such."
            )
        if self.type_name == "object":
            raise ValueError(
                f"{self.label} is an object array, which is stored as a pickle, and Isthmus never "
                f"unpickles.{advice}"
            )
        raise TypeError(
            f"{self.label} holds {self.type_name}, which is no type of an Array.{advice}"
        )

    @property
    def is_plain(self) -> bool:
        """Whether `_read_files` may read it. A member's checksum needs its bytes in order."""
        return self.file.descriptor is not None and self.member is None

    def why_not_mappable(self) -> str:
        if self.file.descriptor is None:
            return "it is not in a file of the operating system"
        if self.member and self.member[1].compress_type != zipfile.ZIP_STORED:
            return "it is compressed"
        return "it has the other byte order" if self.is_swapped else ""

    def view(self) -> _core.Array:
        """Read-only, of the mapped file."""
        start = self.offset
        if self.member:
            archive, info = self.member
            # Opening a member leaves the file at its first byte.
            with self.file.unzipping(), archive.open(info) as member:
                first = self.file.stream.tell()
                header = member.read(self.offset)
            start += first
            if self.file.read(first, self.offset) != header or start + self.nbytes > self.file.end:
                self.file.refuse(f"the zip archive is truncated or damaged at {self.name!r}.")
        values = self.file.mapped[start : start + self.nbytes].view(self.dtype)
        return _core.asarray(values.reshape(self.shape, order="F" if self.is_fortran else "C"))

    def stream_slabs(self) -> Iterator[tuple[tuple[Any, ...], NDArray[Any]]]:
        """Each slab's index and values. If it is in F order, they are those of its transpose."""
        shape = self.shape[::-1] if self.is_fortran else self.shape
        dtype = self.dtype.newbyteorder() if self.is_swapped else self.dtype
        whole = np.broadcast_to(np.False_, shape)
        with self.file.unzipping(), contextlib.ExitStack() as closing:
            if self.member:
                stream = closing.enter_context(self.member[0].open(self.member[1]))
                stream.read(self.offset)
            else:
                stream = self.file.stream
                stream.seek(self.offset)
            for index in slabs(shape, dtype.itemsize, _SLAB_BYTES):
                slab = whole[index]
                data = read_up_to(stream, slab.size * dtype.itemsize)
                if len(data) < slab.size * dtype.itemsize:
                    raise ValueError(f"{self.label} is truncated.")
                yield index, np.frombuffer(data, dtype).reshape(slab.shape)
            # The checksum is compared at a member's end.
            while self.member and stream.read(_SLAB_BYTES):
                pass


@dataclasses.dataclass
class Contents:
    format: str
    entries: dict[str, Entry]
    metadata: dict[str, str] = dataclasses.field(default_factory=dict)
