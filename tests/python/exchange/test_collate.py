"""collate, beside NumPy's stack and PyTorch's default_collate."""

import collections
import types

import numpy as np
import pytest
from checks import assert_equal, random_view, values

import isthmus as ix

Pair = collections.namedtuple("Pair", "image label")
IMAGES = np.random.default_rng(0).integers(256, size=(4, 5, 7, 3), dtype="uint8")
PLANES = IMAGES.transpose(0, 3, 1, 2)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def assert_same_tree(torch, got, expected):
    assert type(got) is type(expected)
    if isinstance(expected, torch.Tensor):
        torch.testing.assert_close(got, expected, rtol=0, atol=0, check_stride=True)
    elif isinstance(expected, str | bytes):
        assert got == expected
    elif isinstance(expected, collections.abc.Mapping):
        assert list(got) == list(expected)
        assert_same_tree(torch, list(got.values()), list(expected.values()))
    else:
        for ours, theirs in zip(got, expected, strict=True):
            assert_same_tree(torch, ours, theirs)


@pytest.mark.parametrize(
    "sample",
    [
        lambda i: IMAGES[i],
        lambda i: (IMAGES[i], i, i / 2, i > 1, f"{i}.png", b"x"),
        lambda i: {"a": Pair(IMAGES[i], np.int16(i)), "b": [[i, 1], [2, 3]], "c": "name"},
        lambda i: collections.OrderedDict(z=np.float32(i), a=np.array(i), empty=np.zeros((0, 2))),
        lambda i: types.MappingProxyType({"a": range(i, i + 2), "b": {}, "c": ()}),
        lambda i: collections.deque([i, IMAGES[i].astype("float32" if i else "int16")]),
    ],
)
def test_it_gives_what_default_collate_gives(torch, sample):
    samples = [sample(i) for i in range(4)]
    assert_same_tree(torch, ix.collate(samples), torch.utils.data.default_collate(samples))


def test_samples_of_any_library(torch):
    jnp, image = pytest.importorskip("jax.numpy"), pytest.importorskip("PIL.Image")
    makers = (torch.from_numpy, lambda x: ix.to(x, jnp), image.fromarray, ix.asarray)
    samples = [(make(IMAGES[i]), i) for i, make in enumerate(makers)]
    for library in ("torch", "numpy", "jax", "isthmus"):
        images, labels = ix.collate(samples, library, dtype="float32", axes=(2, 0, 1))
        assert type(images) is type(labels) is type(ix.to(IMAGES, library))
        assert_equal(ix.asarray(images), PLANES.astype("float32"))
        assert values(ix.asarray(labels)).tolist() == [0, 1, 2, 3]


def test_random_layouts_casts_and_permutations():
    rng = np.random.default_rng(0)
    for _ in range(200):
        shape = rng.integers(1, 9, size=rng.integers(1, 5))
        stored, wanted = rng.choice(["u1", ">i2", "i8", "f2", "f4"]), rng.choice(["u1", "f2", "f8"])
        view = random_view(rng, np.empty(shape))
        samples = [
            view(x) for x in rng.integers(99, size=(rng.integers(1, 5), *shape)).astype(stored)
        ]
        axes = rng.permutation(samples[0].ndim).tolist()
        batch = ix.collate(samples, "numpy", dtype=str(wanted), axes=axes)
        expected = np.stack([sample.transpose(axes) for sample in samples]).astype(wanted)
        np.testing.assert_array_equal(batch, expected, strict=True)
        assert batch.flags.c_contiguous


def test_devices(device):
    options = {"dtype": "float16", "axes": (-1, 0, 1)}
    there = [ix.asarray(image, device=device) for image in IMAGES]
    moved, labels = ix.collate(zip(IMAGES, range(4), strict=True), ix, device=device, **options)
    for batch in (ix.collate(there, ix, **options), moved):
        assert (batch.device, batch.flags.c_contiguous) == (device, True)
        assert_equal(batch, PLANES.astype("float16"))
    assert labels.device == device
    assert_equal(ix.collate(there, ix, device="cpu", **options), PLANES.astype("float16"))


def test_cuda_tensors(cuda, torch):
    options = {"dtype": torch.float16, "axes": (2, 0, 1)}
    there = [torch.from_numpy(image).cuda() for image in IMAGES]
    for batch in (ix.collate(there, **options), ix.collate(IMAGES, device="cuda", **options)):
        assert torch.equal(batch, torch.from_numpy(PLANES).cuda().half())


def test_two_devices_are_refused(gpu):
    with pytest.raises(ix.ExecutionPlacementError, match=r"samples\[1\] is on"):
        ix.collate([IMAGES[0], ix.asarray(IMAGES[1], device=gpu)], "numpy")


def test_which_leaves_an_option_changes():
    samples = [{"image": x, "mask": x[..., 0], "label": 1, "id": np.int32(7)} for x in IMAGES]

    def kinds(**options):
        batch = ix.collate(samples, "numpy", **options)
        return [(leaf.dtype.str[1:], leaf.shape[1:]) for leaf in batch.values()]

    labels = [("i8", ()), ("i4", ())]
    assert kinds(dtype="f4") == [("f4", (5, 7, 3)), ("f4", (5, 7)), *labels]
    assert kinds(dtype="f4", axes=(2, 0, 1)) == [("f4", (3, 5, 7)), ("u1", (5, 7)), *labels]
    assert kinds(dtype={"mask": "i8", "label": "f4"}, axes={"image": (2, 0, 1)}) == [
        *[("u1", (3, 5, 7)), ("i8", (5, 7))],
        *[("f4", ()), ("i4", ())],
    ]
    assert kinds(dtype="f4", axes={"image": (2, 0, 1)})[1] == ("f4", (5, 7))
    image, label = ix.collate([(IMAGES[0], 1)], "numpy", dtype=(None, "f2"), axes=[(2, 0, 1), None])
    assert (image.shape, image.dtype, label.dtype) == ((1, 3, 5, 7), np.uint8, np.float16)
    assert ix.collate([1, 2], "numpy", dtype="f4").dtype == np.float32
    assert ix.collate([1, 2.5], "numpy").tolist() == [1, 2.5]


LOOP = []
LOOP.append(LOOP)
MASKED = np.ma.masked_array([1, 2], [True, False])


@pytest.mark.parametrize(
    ("samples", "options", "error", "message"),
    [
        ([], {}, ValueError, "no samples"),
        ({"a": 1}, {}, TypeError, "list of samples"),
        ([{"x": IMAGES[0]}, {"x": IMAGES[0, 1:]}], {}, ValueError, r"\[1\]\['x'\] has shape \(4,"),
        ([{"a": 1}, {"a": 1, "b": 2}], {}, ValueError, r"samples\[1\] has keys \['a', 'b'\]"),
        ([(1, [2]), (1, [2, 3])], {}, ValueError, r"samples\[1\]\[1\] has 2 items"),
        ([(1, "a"), (1, 2)], {}, TypeError, r"samples\[1\]\[1\] is of type int"),
        ([{"a": 1}, None], {}, TypeError, r"samples\[1\] is of type NoneType"),
        ([{"a": None}], {}, TypeError, r"samples\[0\]\['a'\] is of type NoneType"),
        ([[1], [None]], {}, TypeError, r"samples\[1\]\[0\]: "),
        ([[np.arange(2)], [MASKED]], {}, ValueError, r"samples\[1\]\[0\]: .*masked"),
        ([[2**70]], {}, OverflowError, r"samples\[:\]\[0\]"),
        ([LOOP], {}, ValueError, "holds itself"),
        (IMAGES, {"axes": (0, 3, 1, 2)}, ValueError, "3 axes of one sample"),
        (IMAGES, {"axes": (0, 0, 1)}, ValueError, "no permutation"),
        (IMAGES, {"axes": 1}, TypeError, "tuple of integers"),
        ([[IMAGES[0]]], {"axes": (0, 3, 1, 2)}, ValueError, "fits no array"),
        ([{"a": 1}], {"dtype": {"b": "f4"}}, ValueError, "dtype has an entry 'b'"),
        ([{"a": 1}], {"dtype": {"a": ["f4"]}}, ValueError, "nested deeper"),
        ([[np.ones(2, "c8")]], {"dtype": "f4"}, TypeError, r"samples\[:\]\[0\].*imaginary"),
    ],
)
def test_errors_name_the_sample_and_the_leaf(samples, options, error, message):
    with pytest.raises(error, match=message):
        ix.collate(samples, "numpy", **options)


def test_workers_write_to_shared_memory_with_one_thread(torch, run_python):
    run_python(
        """
        import numpy as np, torch, isthmus as ix

        THREADS = ix.get_num_threads()  # a spawned worker asks this before it is set up

        class Images(torch.utils.data.Dataset):
            def __len__(self):
                return 6

            def __getitem__(self, i):
                return np.resize(np.arange(i, 99, dtype="u1"), (90, 80, 3)), ix.get_num_threads()

        def collate(samples):
            options = {"dtype": "bfloat16", "axes": (2, 0, 1)}
            tensors, arrays = ix.collate(samples, **options), ix.collate(samples, ix, **options)
            assert tensors[0].is_shared() and ix.share(arrays[0]).data_ptr == arrays[0].data_ptr
            return tensors, arrays

        if __name__ == "__main__":
            assert THREADS == 3
            data = Images()
            expected = torch.tensor(np.stack([data[i][0] for i in range(6)])).permute(0, 3, 1, 2)
            for start in ("fork", "spawn"):
                batches = list(torch.utils.data.DataLoader(
                    data, 4, num_workers=1, collate_fn=collate, multiprocessing_context=start
                ))
                for kind, parts in zip((torch.Tensor, ix.Array), zip(*batches)):
                    assert {type(leaf) for part in parts for leaf in part} == {kind}
                    images, threads = (torch.cat(x) for x in zip(*ix.tree_to(parts, "torch")))
                    assert torch.equal(images, expected.bfloat16())
                    assert threads.tolist() == [1] * 6, start
        """,
        OMP_NUM_THREADS="3",
        ISTHMUS_NUM_THREADS="",
    )


def test_a_batch_is_reused_only_once_nothing_holds_it(torch, run_python):
    run_python("""
        import os, numpy as np, torch, isthmus as ix

        vars(os).pop("memfd_create", None)  # as in conda's Python
        samples = [np.full(20_000, i, "int32") for i in range(120)]
        kept, files = {}, set()
        loader = torch.utils.data.DataLoader(
            samples, 2, num_workers=1, collate_fn=ix.collate, multiprocessing_context="fork"
        )
        for i, batch in enumerate(loader):
            assert batch.unique(dim=1).tolist() == [[2 * i], [2 * i + 1]]
            files.add(os.fstat(batch.untyped_storage()._get_shared_fd()).st_ino)
            if i % 10 == 0:
                kept[i] = batch[1, 5:].numpy()
        assert all((view == 2 * i + 1).all() for i, view in kept.items())
        assert len(kept) < len(files) < 20, len(files)
    """)


@pytest.mark.parametrize("imports", ["isthmus, threadpoolctl", "threadpoolctl, isthmus"])
def test_threadpoolctl_controls_the_pool(run_python, imports):
    pytest.importorskip("threadpoolctl")
    run_python(f"""
        import {imports}
        assert type(threadpoolctl.__loader__).__name__ == "SourceFileLoader"
        isthmus.set_num_threads(5)
        (ours,) = [row for row in threadpoolctl.threadpool_info() if row["user_api"] == "isthmus"]
        assert (ours["num_threads"], ours["version"]) == (5, isthmus.__version__)
        for api, expected in [(None, 2), ("isthmus", 2), ("blas", 5)]:
            with threadpoolctl.threadpool_limits(2, user_api=api):
                assert isthmus.get_num_threads() == expected
            assert isthmus.get_num_threads() == 5
    """)
