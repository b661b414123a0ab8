"""`load` reads what safetensors and NumPy write, into any library, device and type."""

import gzip
import io
import json
import os
import signal
import threading

import ml_dtypes
import numpy as np
import pytest
import torch
from stored_files import NUMPY_TYPES, assert_same, safetensors_bytes, sample, to_numpy

import isthmus as ix

safetensors_torch = pytest.importorskip("safetensors.torch")
safetensors_numpy = pytest.importorskip("safetensors.numpy")

WEIGHTS = {
    "wide": sample((1100, 1031), "float32"),  # several chunks, with a ragged last one
    "half": sample((700, 2000), "float16"),
    "ids": sample((7, 3), "int64"),
    "flag": sample((5,), "bool"),
    "scalar": sample((), "float32"),
    "empty": sample((0, 4), "float32"),
    "вес/重み 🙂": sample((3,), "uint8"),
}


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    path = tmp_path_factory.mktemp("checkpoint") / "model.safetensors"
    safetensors_numpy.save_file(WEIGHTS, path)
    return path


def cast(arrays, dtype):
    return {k: v.astype(dtype) if dtype and v.dtype.kind == "f" else v for k, v in arrays.items()}


@pytest.mark.parametrize("dtype", [None, "bfloat16", "float32"])
def test_a_checkpoint_reaches_each_device(checkpoint, device, dtype, bytes_in_use):
    loaded = ix.load(checkpoint, dtype=dtype, device=device)
    assert all(x.device == device and x.flags.writable for x in loaded.values())
    assert_same(loaded, cast(WEIGHTS, dtype))
    del loaded
    assert bytes_in_use() == 0


@pytest.mark.parametrize("library", ["numpy", "torch", "jax"])
def test_each_library_gets_its_own_arrays(checkpoint, library):
    kind = {"numpy": "ndarray", "torch": "Tensor", "jax": "Array"}[library]
    loaded = ix.load(checkpoint, library, dtype="bfloat16")
    assert all(isinstance(x, getattr(pytest.importorskip(library), kind)) for x in loaded.values())
    narrowed = {"ids": WEIGHTS["ids"].astype("int32")} if library == "jax" else {}
    assert_same(loaded, cast(WEIGHTS, "bfloat16") | narrowed)


@pytest.mark.parametrize("library", ["torch", "jax", "cupy"])
@pytest.mark.parametrize("dtype", [None, "float16", "float32"])
def test_each_library_gets_arrays_on_a_gpu(checkpoint, cuda, library, dtype):
    module = pytest.importorskip(library)
    if library == "jax" and module.default_backend() != "gpu":
        pytest.skip("JAX has no GPU")
    if library == "torch" and not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    loaded = ix.load(checkpoint, library, dtype=dtype, device=cuda)
    assert ix.asarray(loaded["wide"]).device == cuda
    read = {"torch": lambda x: x.cpu().numpy(), "jax": np.asarray, "cupy": lambda x: x.get()}
    narrowed = {"ids": WEIGHTS["ids"].astype("int32")} if library == "jax" else {}
    assert_same({k: read[library](x) for k, x in loaded.items()}, cast(WEIGHTS, dtype) | narrowed)


def test_out_follows_pytorchs_stream(checkpoint, cuda):
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    with torch.cuda.stream(torch.cuda.Stream()):
        out = torch.empty(1031, 1100, device="cuda", dtype=torch.float64).T
        torch.cuda._sleep(200_000_000)
        out.fill_(7)  # still pending when the load begins
        ix.load(checkpoint, out={"wide": out})
        assert_same(out.cpu().numpy(), WEIGHTS["wide"].astype("float64"))


def test_many_chunks_reuse_the_staging_buffers(tmp_path, discrete_gpu):
    values = np.arange(40_000_000 if discrete_gpu.backend == "cuda" else 4_000_000, dtype="int32")
    np.save(tmp_path / "x.npy", values)
    assert_same(ix.load(tmp_path / "x.npy", device=discrete_gpu), values)
    wide = ix.load(tmp_path / "x.npy", device=discrete_gpu, dtype="int64")
    assert_same(wide, values.astype("int64"))


def test_out_waits_for_work_on_another_queue(checkpoint, discrete_gpu):
    out = ix.zeros((1100, 1031), dtype="float32", device=discrete_gpu)
    before = ix.empty_like(out, device=ix.Queue(discrete_gpu))
    ix.copyto(before, out)
    ix.load(checkpoint, out={"wide": out})
    assert not to_numpy(before).any()
    assert_same(out, WEIGHTS["wide"])


def test_every_type_of_safetensors(tmp_path, device):
    names = [*NUMPY_TYPES[:-1], "bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz"]
    bits = torch.arange(240, dtype=torch.uint8)
    tensors = {
        name: (bits % 2 if name == "bool" else bits.clone()).view(getattr(torch, name))
        for name in names
    }
    safetensors_torch.save_file(tensors, tmp_path / "x.safetensors")
    assert_same(ix.load(tmp_path / "x.safetensors", device=device), tensors)


@pytest.mark.parametrize("name", ["a.npy", "a.safetensors"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float8_e5m2"])
def test_ml_dtypes_is_imported_only_for_its_types(run_python, tmp_path, name, dtype):
    array = ix.full(3, 2, dtype=dtype)
    ix.save(tmp_path / name, array if name == "a.npy" else {"a": array})
    run_python(f"""
        import sys, isthmus as ix
        loaded = ix.load({str(tmp_path / name)!r})
        array = loaded["a"] if isinstance(loaded, dict) else loaded
        assert (array.dtype.name, array.tolist()) == ({dtype!r}, [2] * 3)
        assert ("ml_dtypes" in sys.modules) == {dtype != "float32"}
    """)


def test_any_byte_is_a_bool(device):
    header = {"x": {"dtype": "BOOL", "shape": [3], "data_offsets": [0, 3]}}
    loaded = ix.load(io.BytesIO(safetensors_bytes(header, b"\0\2\xff")), device=device)
    assert loaded["x"].tobytes() == b"\0\1\1"


@pytest.mark.parametrize("mmap", [False, True])
def test_unaligned_data(tmp_path, device, mmap):
    values = sample((300,), "float64")
    header = {
        "byte": {"dtype": "BOOL", "shape": [2], "data_offsets": [0, 2]},
        "x": {"dtype": "F64", "shape": [300], "data_offsets": [2, 2402]},
    }
    path = tmp_path / "x.safetensors"
    path.write_bytes(safetensors_bytes(header, b"\0\7" + values.tobytes(), alignment=(8, 3)))
    loaded = ix.load(path, mmap=True) if mmap else ix.load(path, device=device)
    assert_same(ix.asarray(loaded["x"], device=device), values)
    assert mmap or loaded["byte"].tobytes() == b"\0\1"


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("byte_order", "<>")
def test_npy_files(tmp_path, version, order, byte_order):
    for name in NUMPY_TYPES:
        values = np.asarray(sample((3, 4, 5), name), order=order)
        with open(tmp_path / "x", "wb") as file:
            np.lib.format.write_array(
                file, values.astype(values.dtype.newbyteorder(byte_order)), version
            )
        for source in (tmp_path / "x", io.BytesIO((tmp_path / "x").read_bytes())):
            loaded = ix.load(source)
            assert_same(loaded, values)
            assert loaded.strides == values.strides


@pytest.mark.parametrize("stored", [">f4", "<f4"])
def test_f_order_into_any_layout(tmp_path, device, stored):
    values = sample((3, 600_000), "float32").T  # each column is longer than a chunk
    np.save(tmp_path / "x.npy", values.astype(stored))
    assert_same(ix.load(tmp_path / "x.npy", device=device), values)
    whole = ix.zeros((600_000, 7), dtype="float32", device=device)
    ix.load(tmp_path / "x.npy", out=whole[::-1, 1::2])
    expected = np.zeros((600_000, 7), "float32")
    expected[::-1, 1::2] = values
    assert_same(whole, expected)


def test_jax_gets_c_order_and_only_integers_that_fit(tmp_path):
    pytest.importorskip("jax")
    values = sample((4, 5), "float32").T
    np.save(tmp_path / "x.npy", values)
    assert_same(ix.load(tmp_path / "x.npy", "jax"), values)
    for stored in (np.array([1, 2**40]), np.array([0.1])):
        np.save(tmp_path / "x.npy", stored)
        with pytest.raises(ValueError, match=r"x\.npy.*jax_enable_x64"):
            ix.load(tmp_path / "x.npy", "jax")


@pytest.mark.parametrize("savez", [np.savez, np.savez_compressed])
def test_npz_files(tmp_path, device, savez, monkeypatch):
    monkeypatch.setattr("isthmus._files.entries._SLAB_BYTES", 64)
    arrays = {key: x for key, x in WEIGHTS.items() if x.size < 99}
    arrays["f"] = sample((2, 3, 20), "float32").T
    savez(tmp_path / "x.npz", **arrays | {"f": arrays["f"].astype(">f4")})
    assert_same(ix.load(tmp_path / "x.npz", device=device), arrays)


def test_open_files(tmp_path, checkpoint):
    first, second = sample((5,), "int16"), sample((2, 2), "float64")
    for opener in (open, gzip.open):
        with opener(tmp_path / "two", "wb") as file:
            np.save(file, first)
            np.save(file, second)
        with opener(tmp_path / "two", "rb") as file:
            assert_same(ix.load(file), first)
            assert_same(ix.load(file), second)
            assert file.read() == b""
    with open(checkpoint, "rb", buffering=0) as file:
        assert_same(ix.load(file), WEIGHTS)
    assert_same(ix.load(os.fsencode(checkpoint)), WEIGHTS)
    with open(checkpoint) as file, pytest.raises(TypeError, match="'rb'"):
        ix.load(file)


def test_keys(checkpoint):
    assert list(ix.load(checkpoint, keys=["ids", "flag"])) == ["ids", "flag"]
    assert list(ix.load(checkpoint, keys="ids")) == ["ids"]
    assert set(ix.load(checkpoint, keys=lambda name: "a" in name)) == {"half", "flag", "scalar"}
    with pytest.raises(KeyError, match="model.safetensors holds no array 'idz'"):
        ix.load(checkpoint, keys=["ids", "idz"])


def test_only_the_wanted_arrays_are_read(checkpoint):
    def bytes_read():
        with open("/proc/self/io") as counts:
            return int(counts.readline().split()[1])

    if not os.access("/proc/self/io", os.R_OK) or not bytes_read():
        pytest.skip("the system does not count a process's reads")
    ix.load(checkpoint, keys=["ids"])
    before = bytes_read()
    ix.load(checkpoint, keys=["half"])
    assert 0 <= bytes_read() - before - WEIGHTS["half"].nbytes < 200_000


def test_dtype_as_a_function(checkpoint, tmp_path):
    def choose(name, array):
        assert_same(array, WEIGHTS[name])
        return "float32" if name == "ids" else ml_dtypes.bfloat16 if array.size > 99 else None

    expected = WEIGHTS | {"ids": WEIGHTS["ids"].astype("float32")}
    expected |= {name: WEIGHTS[name].astype("bfloat16") for name in ("wide", "half")}
    np.savez(tmp_path / "x.npz", **WEIGHTS)
    for path in (checkpoint, tmp_path / "x.npz"):
        assert_same(ix.load(path, dtype=choose), expected)
    assert_same(ix.tree_to(WEIGHTS, "torch", dtype=choose), expected)


def test_mapped_views(checkpoint, tmp_path, device):
    views = ix.load(checkpoint, mmap=True)
    assert not any(view.flags.writable for view in views.values())
    assert_same(views, WEIGHTS)
    shard = ix.to(views["wide"][:, 500:].T, "isthmus", device=device, dtype="float16", order="C")
    assert_same(shard, WEIGHTS["wide"][:, 500:].T.astype("float16"))

    np.savez(tmp_path / "x.npz", a=WEIGHTS["ids"], b=WEIGHTS["ids"].T)
    views = ix.load(tmp_path / "x.npz", "numpy", mmap=True)
    assert_same(views, {"a": WEIGHTS["ids"], "b": WEIGHTS["ids"].T})
    with open(tmp_path / "x.npz", "r+b") as file:
        file.write(bytes(os.path.getsize(file.name)))
    assert not views["a"].any()


def test_what_cannot_be_mapped_says_so(checkpoint, tmp_path):
    np.savez_compressed(tmp_path / "x.npz", a=WEIGHTS["ids"])
    np.save(tmp_path / "x.npy", np.ones(2, ">f4"))
    for path, library, cause in [
        (tmp_path / "x.npz", "numpy", "compressed"),
        (tmp_path / "x.npy", "numpy", "byte order"),
        (io.BytesIO(checkpoint.read_bytes()), "numpy", "not in a file"),
        (checkpoint, "torch", "torch cannot view"),
    ]:
        with pytest.raises(ix.CopyRequiredError, match=cause):
            ix.load(path, library, mmap=True)
    with pytest.raises(ValueError, match="as it is"):
        ix.load(checkpoint, mmap=True, dtype="float16")


@pytest.mark.parametrize("hollow", [{}, [], None, torch.nn.Linear(1, 1)])
def test_out_skips_nothing_that_it_names(tmp_path, hollow):
    path = tmp_path / "state.safetensors"
    ix.save(path, {"model": torch.ones(2), "optimizer": {"0": {"mean": torch.ones(2)}}})
    out = {"model": torch.zeros(2), "optimizer": hollow, "absent": hollow}
    with pytest.raises(TypeError, match=r"out\['optimizer'\] .* holds 'optimizer.0.mean'"):
        ix.load(path, out=out)
    assert out["model"].tolist() == [0, 0]
    ix.load(path, out=out, keys=["model", "absent"])
    assert out["model"].tolist() == [1, 1]


def test_an_integer_must_survive_in_a_float_of_out(tmp_path):
    ix.save(path := tmp_path / "ids.safetensors", {"ids": torch.tensor([256, 30001])})
    assert ix.load(path, out={"ids": torch.zeros(2)})["ids"].tolist() == [256, 30001]
    with pytest.raises(OverflowError, match="holds 30001"):
        ix.load(path, out={"ids": torch.zeros(2, dtype=torch.bfloat16)})


def test_out_fills_a_state_dict_with_tied_weights(tmp_path):
    def model():
        layers = torch.nn.Sequential(torch.nn.Embedding(9, 4), torch.nn.Linear(4, 9))
        layers[1].weight = layers[0].weight
        return layers

    trained, fresh = model(), model().to(torch.bfloat16)
    safetensors_torch.save_model(trained, tmp_path / "x.safetensors")
    loss = fresh(torch.tensor([1])).sum()
    with pytest.raises(TypeError, match="Sequential without arrays"):
        ix.load(tmp_path / "x.safetensors", out=fresh)
    state = fresh.state_dict()
    assert ix.load(tmp_path / "x.safetensors", out=state) is state
    assert_same(fresh.state_dict(), trained.to(torch.bfloat16).state_dict())
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("suffix", [".safetensors", ".npz"])
@pytest.mark.parametrize(
    ("last", "error", "cause"),
    [
        ({"b": np.zeros(4)}, ValueError, r"'b' has shape \(3,\), and out has \(4,\)"),
        ({"b": np.zeros(3, int)}, TypeError, "'b' is float64, which out's int64 cannot"),
        ({"b": [0.0, 0.0, 0.0]}, TypeError, r"out\['b'\].*cannot be filled"),
        ({"step": 0}, TypeError, r"out\['step'\].*cannot be filled"),
        ({"step": np.zeros((), "int32")}, OverflowError, "holds 1099511627776"),
        ({"b": np.zeros(3, ">f8")}, ValueError, "in place, because its byte order"),
        (dict.fromkeys(["b", "other"], np.zeros(3)), ValueError, "differs from 'b'"),
        ({"b": np.broadcast_to(0.0, 3)}, ValueError, r"out\['b'\].*read-only"),
        ({"b": torch.zeros(1).expand(3)}, ValueError, "'b'.*overlaps itself"),
        ({"c": np.zeros(3)}, KeyError, "holds no array 'c'"),
    ],
)
def test_a_bad_out_is_left_untouched(tmp_path, suffix, last, error, cause):
    stored = {"a": np.ones(3), "b": np.ones(3), "other": np.arange(3.0), "step": 2**40}
    ix.save(tmp_path / f"x{suffix}", stored)
    out = {"a": np.zeros(3), "name": "not in the file", **last}
    with pytest.raises(error, match=cause):
        ix.load(tmp_path / f"x{suffix}", out=out)
    assert not out["a"].any()


def test_a_hugging_face_cache(tmp_path):
    """Its snapshot holds links to blobs without suffixes, and may be read-only."""
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/main"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    shards = {
        f"model-0000{i + 1}-of-00002.safetensors": name for i, name in enumerate(["ids", "flag"])
    }
    (blobs / "index").write_text(json.dumps({"weight_map": {v: k for k, v in shards.items()}}))
    (snapshot / "model.safetensors.index.json").symlink_to("../../blobs/index")
    for shard, name in shards.items():
        safetensors_numpy.save_file({name: WEIGHTS[name]}, blobs / name)
        (snapshot / shard).symlink_to(f"../../blobs/{name}")
    (snapshot / "adapter.safetensors").touch()
    snapshot.chmod(0o555)
    for name in ("", "model.safetensors", "model.safetensors.index.json"):
        assert_same(ix.load(snapshot / name), {key: WEIGHTS[key] for key in ("ids", "flag")})
    snapshot.chmod(0o755)

    (blobs / "flag").unlink()
    assert list(ix.load(snapshot, keys=["ids"])) == ["ids"]
    with pytest.raises(FileNotFoundError, match="shard of .*index.json is missing.*00002-of"):
        ix.load(snapshot)


def test_progress(checkpoint, capsys):
    pytest.importorskip("tqdm")
    ix.load(checkpoint)
    assert capsys.readouterr().err == ""
    ix.load(checkpoint, progress=True)
    assert "model.safetensors: 100%" in capsys.readouterr().err


def test_ctrl_c_stops_a_long_load(tmp_path):
    """The file is one hole, and its 100 GB would all go to the same 10 MB."""
    with open(tmp_path / "hole", "wb") as file:
        file.truncate(10_000_000)
    out, done = ix.empty(10_000_000, dtype="uint8"), []
    timer = threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT))
    with open(tmp_path / "hole", "rb") as file, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        reads = [(out, file.fileno(), 0, "uint8", False, False)] * 10_000
        timer.start()
        ix._core._read_files(reads, {}, done.append)
    assert sum(done) < 10**11


def test_a_file_that_shrinks_during_the_load(tmp_path, device, bytes_in_use):
    np.save(tmp_path / "x.npy", WEIGHTS["wide"])
    with pytest.raises(ValueError, match=r"x\.npy: the file was truncated while it was read"):
        ix.load(
            tmp_path / "x.npy",
            device=device,
            dtype=lambda name, array: os.truncate(tmp_path / "x.npy", 3_000_000),
        )
    assert bytes_in_use() == 0


def test_inside_a_fused_function(checkpoint, tmp_path, device):
    @ix.fuse
    def step(x):
        kept = x * 2
        ix.load(checkpoint, out={"wide": x})
        ix.save(tmp_path / "x.npy", kept + x)
        return kept + ix.load(checkpoint, device=device)["wide"]

    result = step(ix.ones((1100, 1031), dtype="float32", device=device))
    assert_same(result, WEIGHTS["wide"] + 2)
    assert_same(np.load(tmp_path / "x.npy"), WEIGHTS["wide"] + 2)
