"""The headers of `.npy` files, alone or in a `.npz` archive. NumPy parses and writes them."""

from __future__ import annotations

import dataclasses
import io
import math
import re
import zipfile
from typing import IO, Any

import numpy as np
from numpy.lib import format as numpy_format

from isthmus import _core
from isthmus._files.entries import Contents, Entry, InputFile, is_shape, read_up_to
from isthmus._runtime.imports import load

MAGIC = b"\x93NUMPY"
_MOST_HEADER_BYTES = 10_000  # as in NumPy itself


def _read_entry(file: InputFile, name: str, stream: IO[bytes], start: int, end: int) -> Entry:
    """`stream` stands at `start`."""
    where = f" of {name!r}" if name else ""
    version = tuple(read_up_to(stream, 8)[len(MAGIC) :])
    if len(version) == 2 and version not in ((1, 0), (2, 0), (3, 0)):
        file.refuse(f"the .npy version{where} is {version}, and only 1 to 3 are known.")
    width = 2 if version == (1, 0) else 4
    length = read_up_to(stream, width)
    size = int.from_bytes(length, "little")
    if size > _MOST_HEADER_BYTES:
        file.refuse(
            f"the header{where} has {size:,} bytes, and the limit is {_MOST_HEADER_BYTES:,}."
        )
    offset = start + 8 + width + size
    if offset > end:
        file.refuse(f"it is truncated in the header{where}.")
    header = io.BytesIO(length + read_up_to(stream, size))
    if re.search(rb"bfloat16|float8", header.getvalue()):
        load("ml_dtypes")  # which teaches NumPy these names, and is slow to import
    # Version 3 differs from 2 only in how it encodes the names of fields, which no Array has.
    parse = numpy_format.read_array_header_1_0 if width == 2 else numpy_format.read_array_header_2_0
    try:
        shape, is_fortran, dtype = parse(header)
    except Exception as error:  # it evaluates a literal, which fails in many ways
        file.refuse(f"the header{where} is not valid: {error}")
    if not is_shape(shape):
        file.refuse(f"the header{where} has the shape {shape}.")
    if dtype.hasobject:
        return Entry(file, name, shape, None, "object", end - offset, offset)
    nbytes = math.prod(shape) * dtype.itemsize
    if (missing := offset + nbytes - end) > 0:
        file.refuse(f"it is truncated: the data{where} lacks {missing:,} of {nbytes:,} bytes.")
    if dtype.name not in _core.DTYPE_NAMES or dtype.names is not None:
        return Entry(file, name, shape, None, str(dtype), nbytes, offset)
    is_swapped = not dtype.isnative and dtype.itemsize > 1
    native = np.dtype(dtype.name)
    return Entry(file, name, shape, native, dtype.name, nbytes, offset, is_fortran, is_swapped)


def read_header(file: InputFile) -> Contents:
    file.stream.seek(file.start)
    return Contents("npy", {"": _read_entry(file, "", file.stream, file.start, file.end)})


def read_archive(file: InputFile) -> Contents:
    entries: dict[str, Entry] = {}
    with file.unzipping():
        archive = zipfile.ZipFile(file.stream)
        if any(name.endswith("data.pkl") for name in archive.namelist()):
            file.refuse(
                "it is a PyTorch checkpoint, which is a pickle, and Isthmus never unpickles. Read "
                "it with torch.load, and save it as .safetensors."
            )
        for info in archive.infolist():
            name = info.filename.removesuffix(".npy")
            if name in entries:
                file.refuse(f"it holds {name!r} twice.")
            if not 0 <= info.header_offset <= file.end - info.compress_size:
                file.refuse(f"it is truncated or damaged: {name!r} lies outside the file.")
            if info.filename.endswith("/"):
                continue
            with archive.open(info) as member:
                if member.read(len(MAGIC)) == MAGIC:
                    member.seek(0)
                    entry = _read_entry(file, name, member, 0, info.file_size)
                else:
                    entry = Entry(file, name, (), None, "other data", info.file_size, 0)
            entries[name] = dataclasses.replace(entry, member=(archive, info))
    return Contents("npz", entries)


def write_header(
    stream: IO[bytes], shape: tuple[int, ...], dtype: np.dtype[Any], is_fortran: bool
) -> None:
    # NumPy would call ml_dtypes' types raw bytes. It knows their names once that is imported.
    description = dtype.str if dtype.isbuiltin == 1 else dtype.name
    fields = {"descr": description, "fortran_order": is_fortran, "shape": shape}
    numpy_format.write_array_header_1_0(stream, fields)
