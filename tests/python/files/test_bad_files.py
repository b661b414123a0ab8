"""A bad file gets an error that names it and the cause, before `out` is touched."""

import io
import json
import os
import pickle
import zipfile

import numpy as np
import pytest
import torch
from stored_files import assert_same, safetensors_bytes

import isthmus as ix


def tensor(begin, end, shape=(2,), dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}


def written(write, *args, **kwargs):
    stream = io.BytesIO()
    write(stream, *args, **kwargs)
    return stream.getvalue()


def after_a(b, size=16):
    return safetensors_bytes({"a": tensor(0, 8), "b": b}, b"\1" * size)


def npy_with(shape):
    fields = {"descr": "<f4", "fortran_order": False, "shape": shape}
    return written(np.lib.format.write_array_header_1_0, fields)


ONES = np.ones(2, "float32")
NPY = written(np.save, ONES)
NPZ = written(np.savez, a=ONES, b=np.full(5000, 7, "float32"))
BAD = {
    "only 0 bytes": b"",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "it is a pickle": pickle.dumps(ONES),
    "PyTorch checkpoint": written(lambda stream: torch.save({}, stream)),
    "starts with b'<!DOCTYPE": b"<!DOCTYPE html><html>",
    "truncated: its header": after_a(tensor(8, 16))[:30],
    "truncated: 'b' ends 1 bytes past": after_a(tensor(8, 16), 15),
    "'a' and 'b' overlap": after_a(tensor(4, 12), 12),
    "4 bytes before 'b'": after_a(tensor(12, 20), 20),
    "last 3 bytes": after_a(tensor(8, 16), 19),
    "span 8 bytes": after_a(tensor(8, 16, [3])),
    "'b' lacks a valid": after_a(tensor(8, 16, [-1, -2])),
    "lacks a valid dtype": after_a(tensor(8, 8, [0, 2**62, 2**62]), 8),
    "names 'a' twice": safetensors_bytes(b'{"a": 1, "a": 2}'),
    "not valid JSON: (maximum recursion|Stack overflow)": safetensors_bytes(
        b'{"a":' + b"[" * 200_000
    ),
    "metadata is not": safetensors_bytes({"__metadata__": {"a": 1}}),
    "limit is 100,000,000": (2**40).to_bytes(8, "little") + b'{"a":',
    "lacks a weight_map": b'{"architectures": []}',
    "'../x', which is no file inside": json.dumps({"weight_map": {"a": "../x"}}).encode(),
    "'/x', which is no file inside": json.dumps({"weight_map": {"a": "/x"}}).encode(),
    "no safetensors file": json.dumps({"weight_map": {"a": "bad"}}).encode(),
    "the data lacks 1 of 8": NPY[:-1],
    "truncated in the header": NPY[:40],
    "only 1 to 3": NPY[:6] + b"\4" + NPY[7:],
    "limit is 10,000": NPY[:6] + b"\2\0\xff\xff\xff\xff",
    "header is not valid": NPY.replace(b"False", b"exit("),
    r"the shape \(-2,\)": npy_with((-2,)),
    "the data lacks": npy_with((2**50,)),
    "zip archive is truncated": NPZ[:-30],
    "Bad CRC": NPZ[:-1000] + b"\1" + NPZ[-999:],
}


@pytest.mark.parametrize("cause", BAD)
def test_the_error_names_the_file_and_the_cause(tmp_path, cause):
    (tmp_path / "bad").write_bytes(BAD[cause])
    out = {"a": np.zeros(2, "float32"), "b": np.zeros(5000, "float32")}
    for options in ({}, {"out": out}):
        with pytest.raises(ValueError, match=f"bad: .*{cause}"):
            ix.load(tmp_path / "bad", **options)
    assert not out["a"].any()


def test_nothing_is_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    np.savez(tmp_path / "x.npz", a=ONES, trap=np.array([Trap()]))
    np.save(tmp_path / "x.npy", np.array([Trap()]))
    for name in ("x.npz", "x.npy"):
        with pytest.raises(ValueError, match=f"{name}.* object array"):
            ix.load(tmp_path / name)
    assert not (tmp_path / "sprung").exists()
    assert_same(ix.load(tmp_path / "x.npz", keys=["a"]), {"a": ONES})


def test_types_that_no_array_has(tmp_path):
    np.savez(tmp_path / "x.npz", text=np.array(["a"]), record=np.zeros(1, "f4,i4"))
    with zipfile.ZipFile(tmp_path / "x.npz", "a") as archive:
        archive.writestr("notes.txt", "hello")
    for name in ("text", "record", "notes.txt"):
        with pytest.raises(TypeError, match=f"x.npz: '{name}' holds"):
            ix.load(tmp_path / "x.npz", keys=[name])
    packed = after_a(tensor(8, 9, dtype="F4"), 9)
    with pytest.raises(TypeError, match="'b' holds F4"):
        ix.load(io.BytesIO(packed))
    assert list(ix.load(io.BytesIO(packed), keys=["a"])) == ["a"]


def test_what_is_no_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="holds no .safetensors file"):
        ix.load(tmp_path)
    (tmp_path / "a-00001-of-00002.safetensors").touch()
    with pytest.raises(FileNotFoundError, match="without their index"):
        ix.load(tmp_path)
    for name in "ab":
        (tmp_path / f"{name}.safetensors").touch()
    with pytest.raises(ValueError, match="several checkpoints"):
        ix.load(tmp_path)
    os.mkfifo(tmp_path / "pipe.npy")
    for use in (ix.load, lambda path: ix.save(path, ONES)):
        with pytest.raises(ValueError, match="not a regular file"):
            use(tmp_path / "pipe.npy")
