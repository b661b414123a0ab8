"""Our work in the CUDA graphs of PyTorch and CuPy."""

import gc
import time

import numpy as np
import pytest

import isthmus as ix

pytest_plugins = ["cuda_peers"]

MODE = "thread_local"  # other tests start JAX, whose threads would end a global capture
double = ix.Kernel.elementwise("T x", "T y", "y = 2 * x", "twice")


def layer(x, weights, rows):
    h = (x - x.mean(axis=-1, keepdims=True)) @ weights
    return (h * h).sum(axis=0), h[rows].T * 2


@pytest.fixture
def capture(request, cuda):
    """A library's name, and a function that captures a function's work and gives its graph."""
    if request.param == "torch":
        torch = request.getfixturevalue("torch")

        def by_torch(work):
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, capture_error_mode=MODE):
                results = work()
            return graph.replay, results

        return "torch", by_torch
    cupy = request.getfixturevalue("cupy")

    def by_cupy(work):
        with cupy.cuda.Stream(non_blocking="non-blocking" in request.param) as stream:
            stream.begin_capture()
            try:
                results = work()
            finally:
                graph = stream.end_capture()
        return graph.launch, results

    return "cupy", by_cupy


each_library = pytest.mark.parametrize(
    "capture", ["torch", "cupy", "cupy, non-blocking"], indirect=True
)


@each_library
def test_copies_fused_functions_and_kernels_replay_with_new_inputs(capture):
    library, record = capture
    rng = np.random.default_rng(0)
    values = [rng.random((64, 3000), "f4"), rng.random((3000, 32), "f4"), np.arange(5)]
    x, weights, rows = inputs = ix.tree_to(values, library, device="cuda")
    moved = ix.to(np.zeros((3000, 64), "f2"), library, device="cuda")

    def work():
        ix.copyto(moved, x.T)
        cast = ix.to(x, library, dtype="float64")
        return moved, cast, double(x), *ix.fuse(layer)(x, weights, rows)

    replay, results = record(work)
    for _ in range(3):
        values = [
            rng.random(x.shape, "f4"),
            rng.random(weights.shape, "f4"),
            rng.integers(64, size=5),
        ]
        for given, value in zip(inputs, values, strict=True):
            ix.copyto(given, value)
        others = [ix.to(np.ones_like(value), library, device="cuda") for value in values * 3]
        replay()
        expected = values[0].T.astype("f2"), values[0], values[0] * 2, *layer(*values)
        for result, wanted in zip(results, expected, strict=True):
            assert type(result) is type(x)
            np.testing.assert_allclose(ix.to(result, "numpy"), wanted, rtol=1e-3, atol=1e-3)
        assert all((other == 1).all() for other in others)


@each_library
def test_our_own_arrays_join_the_graph(capture):
    library, record = capture
    x = ix.to(np.ones(8, "f4"), library, device="cuda")
    earlier, count = ix.asarray(x), ix.zeros(8, dtype="float32", device="cuda")
    constants = [ix.full(8, 10, dtype="float32", device="cuda")]

    def work():
        if library == "cupy":
            ix.asarray(x)  # only its arrays tell us of its capture
        count[...] += 1
        total = constants.pop() + count + earlier + x
        return total, ix.to(total, library) * 2

    replay, (ours, theirs) = record(work)
    for step in (1, 2):
        others = [ix.zeros(8, dtype="float32", device="cuda") for _ in range(9)]
        x += 1
        replay()
        assert ours.tolist() == [12 + 3 * step] * 8
        assert theirs.tolist() == [24 + 6 * step] * 8
        assert not any(ix.any(other) for other in others)


@each_library
def test_what_cannot_be_replayed_raises_and_the_graph_survives(capture):
    library, record = capture
    x = ix.to(np.ones((4, 4), "f4"), library, device="cuda")
    rng = ix.random.default_rng(0, device="cuda")
    exported = [ix.to(ix.ones(1 << 24, device="cuda"), library)]

    def work():
        ix.add(x, 1, out=x)
        exported.clear()
        for use in (
            lambda: ix.to(x, "numpy"),
            lambda: ix.copyto(x, np.ones(4, "f4")),
            lambda: ix.fuse(lambda x: x if ix.sum(x) > 0 else -x)(x),
            lambda: ix.linalg.inv(x),
            lambda: ix.fft.fft(x),
            lambda: rng.random(9),
            ix.synchronize,
        ):
            with pytest.raises(RuntimeError, match="is capturing a graph"):
                use()
        ix.empty_cache()
        ix.multiply(x, 3, out=x)

    replay, _ = record(work)
    replay()
    assert x.tolist() == [[6] * 4] * 4


@each_library
def test_a_graphs_memory_is_freed_with_it(capture, cuda):
    library, record = capture
    x = ix.to(np.zeros(1 << 24, "f4"), library, device="cuda")
    gc.collect()
    ix.synchronize()
    before = ix.memory_stats(cuda).in_use

    def work():
        y = ix.asarray(x)
        for _ in range(20):
            y = y + 1
        ix.copyto(x, y)

    replay, _ = record(work)
    replay()
    assert float(x[-1]) == 20
    assert ix.memory_stats(cuda).in_use - before == 2 * x.nbytes
    del replay
    gc.collect()
    # The driver tells us on a thread of its own.
    deadline = time.monotonic() + 10
    while ix.synchronize() or (kept := ix.memory_stats(cuda).in_use - before) > 0:
        assert time.monotonic() < deadline, kept
    ix.empty_cache()
    assert ix.memory_stats(cuda).cached == 0


def test_a_capture_that_forks_to_a_second_stream(torch):
    x = torch.ones(1 << 20, device="cuda")
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.graph(graph, capture_error_mode=MODE):
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            torch.cuda._sleep(20_000_000)
            y = ix.add(x, 1)
        z = y * 2
        torch.cuda.current_stream().wait_stream(side)
    x += 1
    graph.replay()
    assert float(z[-1]) == 6


def test_a_bad_index_stops_a_replay(torch, run_python):
    done = run_python("""
        import os

        import pytest, torch

        import isthmus as ix

        x, indices = torch.arange(5, device="cuda"), torch.tensor([5], device="cuda")
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = ix.take(x, indices)
        graph.replay()
        with pytest.raises(RuntimeError, match="(?i)assert"):
            y.tolist()
        os._exit(0)
    """)
    assert "an index is in bounds" in done.stderr
