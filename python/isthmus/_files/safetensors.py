"""The header of a `.safetensors` file, and the index of a sharded checkpoint."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from isthmus._exchange.spellings import numpy_dtype
from isthmus._files.entries import Contents, Entry, InputFile, is_shape

SUFFIX = ".safetensors"
INDEX_SUFFIX = ".index.json"
MOST_HEADER_BYTES = 100_000_000  # as in safetensors itself
_METADATA = "__metadata__"

_TYPES = {
    "BOOL": "bool", "U8": "uint8", "U16": "uint16", "U32": "uint32", "U64": "uint64", "I8": "int8",
    "I16": "int16", "I32": "int32", "I64": "int64", "F16": "float16", "BF16": "bfloat16",
    "F32": "float32", "F64": "float64", "C64": "complex64", "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2", "F8_E4M3FNUZ": "float8_e4m3fnuz", "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
}  # fmt: skip
_CODES = {name: code for code, name in _TYPES.items()}


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"it names {key!r} twice")
        members[key] = value
    return members


def _read_object(file: InputFile, offset: int, size: int, what: str) -> dict[str, Any]:
    if size > MOST_HEADER_BYTES:
        file.refuse(f"its {what} has {size:,} bytes, and the limit is {MOST_HEADER_BYTES:,}.")
    if offset + size > file.end:
        file.refuse(f"it is truncated: its {what} has {size:,} bytes, which pass the file's end.")
    try:
        found = json.loads(file.read(offset, size).decode(), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        file.refuse(f"its {what} is not valid JSON: {error}.")
    if not isinstance(found, dict):
        file.refuse(f"its {what} is not a JSON object.")
    return found


def _read_entry(file: InputFile, name: str, fields: Any, data_start: int) -> Entry:
    match fields:
        case {"dtype": str(code), "shape": shape, "data_offsets": [begin, end]} if (
            is_shape(shape) and type(begin) is type(end) is int and 0 <= begin <= end
        ):
            dtype = numpy_dtype(_TYPES[code]) if code in _TYPES else None
        case _:
            file.refuse(f"{name!r} lacks a valid dtype, shape or data_offsets.")
    if dtype is not None and end - begin != math.prod(shape) * dtype.itemsize:
        file.refuse(
            f"{name!r} has shape {shape} of {code}, but its offsets span {end - begin:,} bytes."
        )
    if (missing := data_start + end - file.end) > 0:
        file.refuse(f"it is truncated: {name!r} ends {missing:,} bytes past the file's end.")
    type_name = _TYPES.get(code, code)
    return Entry(file, name, tuple(shape), dtype, type_name, end - begin, data_start + begin)


def read_header(file: InputFile) -> Contents:
    size = int.from_bytes(file.read(file.start, 8), "little")
    header = _read_object(file, file.start + 8, size, "header")
    if (metadata := header.pop(_METADATA, None)) is None:
        metadata = {}
    if not isinstance(metadata, dict) or not all(type(text) is str for text in metadata.values()):
        file.refuse("its metadata is not a mapping of strings.")
    end = data_start = file.start + 8 + size
    entries = {name: _read_entry(file, name, fields, data_start) for name, fields in header.items()}
    previous = ""
    for entry in sorted(entries.values(), key=lambda entry: (entry.offset, entry.nbytes)):
        if entry.offset < end:
            file.refuse(f"the offsets of {previous!r} and {entry.name!r} overlap.")
        if entry.offset > end:
            file.refuse(f"the {entry.offset - end:,} bytes before {entry.name!r} are in no array.")
        end, previous = entry.offset + entry.nbytes, entry.name
    if end < file.end:
        file.refuse(f"its last {file.end - end:,} bytes are in no array.")
    return Contents("safetensors", entries, metadata)


def read_index(file: InputFile) -> dict[str, str]:
    """Each array's shard, as a path below the index's folder."""
    shards = _read_object(file, file.start, file.end - file.start, "index").get("weight_map")
    if not isinstance(shards, dict) or not all(type(shard) is str for shard in shards.values()):
        file.refuse("it is JSON, but no index of shards: it lacks a weight_map of file names.")
    for shard in set(shards.values()):
        path = PurePosixPath(shard)
        if path.is_absolute() or ".." in path.parts or not path.parts or not shard.isprintable():
            file.refuse(f"it names the shard {shard!r}, which is no file inside its folder.")
    return shards


def check_storable(name: str, dtype: np.dtype[Any]) -> None:
    if name == _METADATA:
        raise ValueError(f"safetensors keeps the name {name!r} for itself. Rename that array.")
    if dtype.name not in _CODES:
        raise TypeError(f"{name!r} is {dtype}, which safetensors lacks. Pass dtype=, or use .npz.")


def make_header(
    arrays: Mapping[str, tuple[tuple[int, ...], np.dtype[Any]]], metadata: Mapping[str, str]
) -> tuple[bytes, list[str]]:
    """The header, and the order of the data. The widest types go first, which aligns them all."""
    order = sorted(arrays, key=lambda name: -arrays[name][1].itemsize)
    header: dict[str, Any] = {_METADATA: dict(metadata)} if metadata else {}
    header |= dict.fromkeys(arrays)
    end = 0
    for name in order:
        shape, dtype = arrays[name]
        begin, end = end, end + math.prod(shape) * dtype.itemsize
        header[name] = {"dtype": _CODES[dtype.name], "shape": shape, "data_offsets": [begin, end]}
    text = json.dumps(header, ensure_ascii=False, separators=(",", ":")).encode()
    text += b" " * (-(8 + len(text)) % 64)
    if len(text) > MOST_HEADER_BYTES:
        raise ValueError(
            f"the header would have {len(text):,} bytes, and readers refuse more than "
            f"{MOST_HEADER_BYTES:,}."
        )
    return len(text).to_bytes(8, "little") + text, order


def make_index(shards: Mapping[str, str], total_bytes: int) -> bytes:
    index = {"metadata": {"total_size": total_bytes}, "weight_map": shards}
    return json.dumps(index, indent=2).encode() + b"\n"
