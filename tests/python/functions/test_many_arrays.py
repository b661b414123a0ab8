"""Joins, copies and fused updates of many small arrays, which on a GPU share launches."""

import numpy as np
import pytest
from checks import assert_equal

import isthmus as ix


def passes_of(work):
    with ix.profile() as profile:
        result = work()
    return result, sum(each.times for each in profile.passes)


def pairs_of(device, shapes, dtype="float32"):
    """As NumPy's and as ours, which start anywhere in their memory."""
    rng = np.random.default_rng(0)
    arrays = [rng.integers(-9, 9, shape).astype(dtype) for shape in shapes]
    ours = [ix.asarray(np.append(a.dtype.type(0), a), device=device)[1:] for a in arrays]
    return arrays, [x.reshape(a.shape) for x, a in zip(ours, arrays, strict=True)]


@pytest.mark.parametrize("dtype", ["bool", "float32"])
def test_joins_along_every_axis(device, dtype):
    arrays, ours = pairs_of(device, [(2, 3, 5)] * 7, dtype)
    for axis in range(-1, 4):
        assert_equal(ix.stack(ours, axis=axis), np.stack(arrays, axis))
    arrays, ours = pairs_of(device, [(3, n, 7) for n in (1, 0, 90, 2, 5, 1, 3, 8, 4, 6)], dtype)
    for each in (arrays, ours):
        each[4], each[9] = each[4][:, ::-1], each[9].astype("int8")
    for axis in (1, None):
        assert_equal(ix.concat(ours, axis=axis), np.concat(arrays, axis))
    assert_equal(ix.stack([x[0, 0, 0] for x in ours[2:8]]), [a[0, 0, 0] for a in arrays[2:8]])


def test_a_join_of_hundreds_takes_a_few_launches(discrete_gpu):
    arrays, ours = pairs_of(discrete_gpu, [(2, 3)] * 300)
    joined, passes = passes_of(lambda: ix.stack(ours, axis=1))
    assert_equal(joined, np.stack(arrays, 1))
    assert passes == 3


def test_lists_are_copied_pair_by_pair(device):
    shapes = [(5,), (2, 600), (), (3, 0), (4, 4), (7,), (9,), (2,), (3,)]
    arrays, sources = pairs_of(device, shapes)
    targets = [ix.zeros(shape, dtype="float16", device=device) for shape in shapes]
    targets[4] = targets[4].T
    ix.copyto(targets, tuple(sources))
    for target, a in zip(targets, arrays, strict=True):
        assert_equal(target, a.astype("float16"))

    # Each reads what the one before has written, or writes what that one reads.
    a, x = np.arange(40.0, dtype="f4"), ix.arange(40.0, dtype="f4", device=device)
    for to, start in [(4, 0), (0, 4), (2, 0)]:
        pairs = [
            (slice(to + i, to + i + 4), slice(start + i, start + i + 4)) for i in range(0, 32, 4)
        ]
        ix.copyto([x[dst] for dst, _ in pairs], [x[src] for _, src in pairs])
        for dst, src in pairs:
            a[dst] = a[src].copy()
        assert_equal(x, a)


def test_a_list_of_copies_is_one_launch(discrete_gpu):
    arrays, sources = pairs_of(discrete_gpu, [(n,) for n in range(2, 50)])
    targets = [ix.empty_like(x) for x in sources]
    assert passes_of(lambda: ix.copyto(targets, sources))[1] == 1
    assert_equal(ix.concat(targets), np.concat(arrays))


def test_a_bad_pair_stops_all_copies():
    first, ones = np.zeros(2), np.ones(2)
    for last, source, error, message in [
        (np.zeros(3), ones, ValueError, "pair 1.*broadcast"),
        (np.zeros(2, int), ones, TypeError, "casting"),
        (np.broadcast_to(0.0, 2), ones, ValueError, "destination 1 is read-only"),
        (np.zeros(2), "text", TypeError, "source 1"),
    ]:
        with pytest.raises(error, match=message):
            ix.copyto([first, last], [ones, source])
    with pytest.raises(ValueError, match="1 destinations and 2 sources"):
        ix.copyto([first], [ones, ones])
    assert not first.any()


def update(weights, moments, gradients, rate):
    for weight, moment, gradient in zip(weights, moments, gradients, strict=True):
        moment *= 0.5
        moment += gradient
        weight -= rate * moment
    return [weight * 2 for weight in weights[-5:]]


def test_a_fused_update_shares_launches(discrete_gpu):
    shapes = [(n, 3) for n in range(1, 60)] + [(1100,)]
    arrays, ours = zip(*(pairs_of(discrete_gpu, shapes) for _ in range(3)), strict=True)
    for lists in (arrays, ours):
        lists[2][20] = lists[0][19][:1]  # which the step before it writes
    fused, rate = ix.fuse(update), ix.asarray(0.25, dtype="float32", device=discrete_gpu)
    for _ in range(4):
        results, passes = passes_of(lambda: fused(*ours, rate))
        expected = update(*arrays, 0.25)
        assert_equal(
            ix.concat([*results, *ours[0]], axis=None), np.concat(expected + arrays[0], None)
        )
    assert passes < 12


def test_random_updates_of_overlapping_parts_keep_their_order(discrete_gpu):
    def work(arrays, steps):
        for (i, to), (j, start), size in steps:
            arrays[i][to : to + size] += arrays[j][start : start + size]

    rng, fused = np.random.default_rng(0), ix.fuse(work)
    for _ in range(10):
        arrays, ours = pairs_of(discrete_gpu, [(40,)] * 24, "int32")
        steps = [(*rng.integers((24, 30), size=(2, 2)).tolist(), 2 + i % 9) for i in range(30)]
        for _ in range(3):  # the last by cached plans
            work(arrays, steps)
            fused(ours, steps)
        assert_equal(ix.stack(ours), np.stack(arrays))


def test_tensors_share_launches_and_graphs(cuda):
    torch = pytest.importorskip("torch")
    sources = [torch.full((n,), float(n), device="cuda") for n in range(1, 200)]
    targets = [torch.zeros_like(x, dtype=torch.bfloat16) for x in sources]
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), capture_error_mode="thread_local"):
        ix.copyto(targets, sources)
        joined = ix.to(ix.concat(targets), "torch")
    torch._foreach_neg_(sources)
    graph.replay()
    assert torch.equal(joined, torch.cat(sources).bfloat16())


def test_copyto_names_what_is_wrong_with_a_list():
    x = np.zeros(2)
    with pytest.raises(TypeError, match="takes a list of sources"):
        ix.copyto([x, x], np.ones((2, 2)))
    with pytest.raises(TypeError, match="destination 1 is not an array"):
        ix.copyto([x, None], [np.ones(2)] * 2)
    assert not x.any()
