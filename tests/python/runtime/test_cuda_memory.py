"""One GPU's memory is one pool for Isthmus, PyTorch and CuPy."""

import gc
import io

import numpy as np
import pytest

import isthmus as ix

pytest_plugins = ["cuda_peers"]

double = ix.Kernel.elementwise("T x", "T y", "y = 2 * x", "twice")


@ix.fuse
def with_a_break(x):
    y = x.T * 2
    assert y.cumsum(0).shape == y.shape
    assert y.sum() > 0
    return y.T


def from_file(library, a):
    file = io.BytesIO()
    ix.save(file, a)
    file.seek(0)
    return ix.load(file, library, device="cuda")


MAKERS = {
    "upload": lambda library, a, x: ix.to(a * 2, library, device="cuda"),
    "cast": lambda library, a, x: ix.to(ix.astype(ix.asarray(x) * 2, "int16"), library, dtype="f4"),
    "tree": lambda library, a, x: ix.tree_to([x * 2], library, copy=True)[0],
    "fused": lambda library, a, x: ix.fuse(lambda x: x + x)(x),
    "fused view": lambda library, a, x: ix.fuse(lambda x: (x.reshape(-1) * 2).reshape(2, 5))(x),
    "fused break": lambda library, a, x: with_a_break(x),
    "kernel": lambda library, a, x: double(x),
    "batch": lambda library, a, x: ix.collate(a * 2, library, device="cuda"),
    "file": lambda library, a, x: from_file(library, a * 2),
}


@pytest.mark.parametrize("is_on_side_stream", [False, True])
@pytest.mark.parametrize("maker", MAKERS)
def test_a_result_is_an_ordinary_tensor(torch, a, maker, is_on_side_stream):
    with torch.cuda.stream(torch.cuda.Stream() if is_on_side_stream else None):
        x = torch.tensor(a, device="cuda")
        for _ in range(3):  # the last by a cached plan
            result = None
            gc.collect()
            ix.synchronize()
            before = torch.cuda.memory_allocated()
            torch.cuda._sleep(2_000_000)
            result = MAKERS[maker]("torch", a, x)
            assert result.tolist() == (a * 2).tolist()
            ix.synchronize()
            assert torch.cuda.memory_allocated() == before + 512
        assert (type(result), result._base) == (torch.Tensor, None)
        result.record_stream(torch.cuda.Stream())
        assert result.resize_(1000).sum().shape == ()


@pytest.mark.parametrize("is_on_side_stream", [False, True])
@pytest.mark.parametrize("maker", MAKERS)
def test_a_result_is_from_cupys_pool(cupy, a, maker, is_on_side_stream):
    with cupy.cuda.Stream(non_blocking=True) if is_on_side_stream else cupy.cuda.Stream.null:
        result = MAKERS[maker]("cupy", a, cupy.asarray(a))
        assert result.tolist() == (a * 2).tolist()
    assert type(result.data.mem) is cupy.cuda.memory.PooledMemory


def test_an_array_that_shares_a_result_keeps_its_memory_and_its_order(torch):
    kept = []

    @ix.fuse
    def keep(x):
        kept.append(ix.multiply(x, 2))
        return kept[0].T

    keep(torch.ones(3, 1000, device="cuda"))
    array = ix.asarray(kept[0])
    tensor = ix.to(array, "torch")
    loss = (tensor * torch.ones_like(tensor, requires_grad=True)).sum()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(20_000_000)
        tensor += 1
        array *= 2
        assert tensor.sum() == 18_000
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        loss.backward()
    with pytest.raises(RuntimeError, match="not resizable"):
        tensor.resize_(1 << 20)


def test_a_fused_function_holds_no_tensor_while_the_gpu_lags(torch):
    square = ix.fuse(lambda x: x * x)
    x = torch.full((1 << 20,), 3.0, device="cuda", requires_grad=True)
    for _ in range(2):  # the first compiles
        x.grad = None
        torch.cuda.synchronize()
        before = torch.cuda.memory_allocated()
        torch.cuda._sleep(200_000_000)
        square(x + 1).sum().backward()
        held = torch.cuda.memory_allocated() - before
        torch.full_like(x, -1)  # in the memory of a temporary
        assert x.grad.unique().tolist() == [8]
    assert held == x.grad.nbytes


def test_a_fused_functions_tensor_from_another_stream_is_not_reused_early(torch):
    square, side = ix.fuse(lambda x: x * x), torch.cuda.Stream()
    for _ in range(2):  # the first compiles
        with torch.cuda.stream(side):
            x = torch.full((1 << 20,), 3.0, device="cuda")
        torch.cuda.synchronize()
        torch.cuda._sleep(200_000_000)
        result = square(x)
        del x
        with torch.cuda.stream(side):
            torch.full((1 << 20,), -1.0, device="cuda")
        assert result.unique().tolist() == [9]


def test_the_plan_of_a_fused_call_on_gigabytes_is_repeated(torch):
    blend = ix.fuse(lambda x, share: x * share + 1)
    x = torch.arange(3 << 27, dtype=torch.int32, device="cuda")
    for share in range(4):
        x = x.flip(0)
        assert torch.equal(blend(x, share), x * share + 1)


def test_tensors_that_share_a_transfer_can_be_saved(torch):
    tree = {"a": np.ones(3, "float32"), "b": np.arange(3)}
    file = io.BytesIO()
    torch.save(ix.tree_to(tree, "torch", device="cuda"), file)
    file.seek(0)
    assert torch.load(file)["b"].tolist() == [0, 1, 2]


def test_a_result_can_be_pytorchs_first_use_of_the_gpu(torch, run_python):
    run_python("""
        import torch

        import isthmus as ix

        assert (ix.to([1, 2], "torch", device="cuda") + 1).tolist() == [2, 3]
        assert torch.cuda.max_memory_allocated() == 1024
    """)


def test_large_arrays_come_and_go_in_their_streams_order(torch):
    queues = [ix.Queue("cuda") for _ in range(3)]
    sums = []
    for i in range(30):
        x = ix.full(1 << 24, i, dtype="int32", device=queues[i % 3])
        y = ix.to(x, "torch") if i % 2 else x.to_device(queues[(i + 1) % 3])
        sums.append(y[::4096].sum())
    assert [int(each) for each in sums] == [4096 * i for i in range(30)]


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_neither_starves_the_other(torch, cupy, run_python, library, request):
    if hasattr(request.config, "workerinput"):
        pytest.skip("it fills the GPU, so it needs a run without other workers")
    run_python(f"""
        import cupy, torch

        import isthmus as ix

        def theirs(size):
            if "{library}" == "cupy":
                return cupy.zeros(size, "uint8")
            return torch.zeros(size, dtype=torch.uint8, device="cuda")

        def ours(size):
            return ix.zeros(size, dtype="uint8", device="cuda")

        free = torch.cuda.mem_get_info()[0]
        for first, second in ((ours, theirs), (theirs, ours)):
            arrays = [first(free // 10) for _ in range(8)]
            del arrays
            assert int(second(free * 7 // 10)[-1]) == 0
    """)
