"""Copies against NumPy's, over random layouts, types, broadcasts and overlaps."""

import math

import ml_dtypes
import numpy as np
import pytest
from emulation import skip_if_emulated

import isthmus as ix

pytestmark = pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")

STANDARD = [np.dtype(code) for code in "?bhilBHILefdFD"]
SMALL_FLOATS = [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
TYPES = STANDARD + [np.dtype(small) for small in SMALL_FLOATS]
ONE_OF_EACH_SIZE = ["uint8", "float16", "float32", "int64", "complex128"]


def values(rng, shape, dtype):
    """Numbers in the range of every type, since NumPy leaves a cast of any other undefined."""
    numbers = rng.integers(0, 120 * 64, (2, *shape)) / 64 * (rng.random(shape) > 0.1)
    is_complex = np.dtype(dtype).kind == "c"
    return np.asarray(numbers[0] + 1j * numbers[1] if is_complex else numbers[0]).astype(dtype)


def cast(array, dtype):
    """ml_dtypes lacks some direct casts, and defines the rest through float32."""
    if array.dtype in STANDARD and dtype in STANDARD:
        return array.astype(dtype)
    return array.astype("complex64" if array.dtype.kind == "c" else "float32").real.astype(dtype)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def random_shape(rng, most_elements):
    lengths = []
    for _ in range(rng.integers(0, 7)):
        longest = min(pick(rng, [3, 9, 70, 3000]), most_elements // math.prod(lengths))
        lengths.append(int(rng.integers(1, longest + 1)))
    return tuple(rng.permutation(lengths).tolist())


class View:
    """A random way to see part of a base array, with crops, steps and flips, as a given shape."""

    def __init__(self, rng, shape):
        self.axes = tuple(rng.permutation(len(shape)).tolist())
        base_shape, index = [], []
        for length in (shape[axis] for axis in np.argsort(self.axes)):
            step = pick(rng, [1, 1, 1, 1, -1, -1, 2, -3])
            skipped = pick(rng, [0, 0, 0, 1])
            base_shape.append(length * abs(step) + skipped)
            index.append(
                slice(skipped, None, step) if step > 0 else slice(-1 - skipped, None, step)
            )
        self.base_shape, self.index = tuple(base_shape), (*index, ...)

    def of(self, base):
        xp = np if isinstance(base, np.ndarray) else ix
        flat = xp.reshape(base, (-1,))[: math.prod(self.base_shape)]
        return xp.permute_dims(xp.reshape(flat, self.base_shape)[self.index], self.axes)


def assert_same(array, expected, note=""):
    got = ix.to(array, "numpy")
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype), note
    same = got.tobytes() == expected.tobytes()  # apart, or pytest would print both
    assert same, note


def case_count(device):
    """A GPU compiles a kernel for each kind of case."""
    return 150 if device.backend == "host" else 6


@pytest.mark.parametrize("seed", range(4))
def test_copyto_over_random_layouts_types_and_broadcasts(device, seed):
    rng = np.random.default_rng(seed)
    for case in range(case_count(device)):
        shape = random_shape(rng, 20_000)
        src_shape = tuple(1 if rng.random() < 0.1 else n for n in shape)[rng.random() < 0.1 :]
        src_type = pick(rng, TYPES)
        dst_type = pick(rng, TYPES) if case % 2 else src_type
        src_view, dst_view = View(rng, src_shape), View(rng, shape)
        src = values(rng, src_view.base_shape, src_type)
        dst = values(rng, dst_view.base_shape, dst_type)
        ours = ix.asarray(dst, device=device, copy=True)

        ix.copyto(dst_view.of(ours), src_view.of(ix.asarray(src, device=device)), casting="unsafe")

        np.copyto(dst_view.of(dst), cast(src_view.of(src), dst_type))
        assert_same(ours, dst, f"case {case}: {shape}, {src_type} to {dst_type}")


@pytest.mark.parametrize("seed", range(2))
def test_overlap_acts_as_if_the_source_were_copied_first(device, seed):
    rng = np.random.default_rng(seed)
    for case in range(case_count(device)):
        shape = random_shape(rng, 20_000)
        src_view, dst_view = View(rng, shape), View(rng, shape)
        size = max(math.prod(view.base_shape) for view in (src_view, dst_view))
        base = values(rng, (size + 3,), pick(rng, ONE_OF_EACH_SIZE))
        src_start, dst_start = rng.integers(0, 4, 2).tolist()
        ours = ix.asarray(base, device=device, copy=True)

        ix.copyto(dst_view.of(ours[dst_start:]), src_view.of(ours[src_start:]))

        np.copyto(dst_view.of(base[dst_start:]), src_view.of(base[src_start:]).copy())
        assert_same(ours, base, f"case {case}: {shape}")


@pytest.mark.parametrize("order", ["C", "F", "K"])
def test_asarray_gives_the_order_and_type_asked_for(device, order):
    rng = np.random.default_rng(ord(order))
    for case in range(case_count(device)):
        view = View(rng, random_shape(rng, 20_000))
        src = view.of(values(rng, view.base_shape, pick(rng, TYPES)))
        dtype = pick(rng, [t for t in TYPES if t.kind == "c" or src.dtype.kind != "c"])

        got = ix.asarray(src, dtype=dtype, order=order, device=device)

        assert_same(got, cast(src, dtype), f"case {case}: {src.shape}, {src.dtype} to {dtype}")
        assert order == "K" or (got.flags.c_contiguous if order == "C" else got.flags.f_contiguous)


@pytest.mark.parametrize("dtype", ONE_OF_EACH_SIZE)
@pytest.mark.parametrize("shape", [(1, 70), (63, 65), (1025, 3), (3, 1025), (257, 513)], ids=str)
def test_transposition_at_the_edges_of_tiles(device, shape, dtype):
    matrix = values(np.random.default_rng(0), shape, dtype)
    transposed = ix.asarray(matrix, device=device).mT
    assert_same(ix.asarray(transposed, order="C", copy=True), matrix.T)
    assert_same(ix.asarray(transposed, order="C", dtype="complex64"), matrix.T.astype("complex64"))


def test_halves_in_rows_that_split_sectors(device):
    data = np.random.default_rng(0).integers(-999, 999, (2501, 131), "int16")
    assert_same(ix.asarray(data, device=device).T.copy(), data.T)


@pytest.mark.parametrize("shape", [(2,) * 22, (3,) * 14, (5, 7, 3) * 3 + (5,)], ids=len)
def test_thousands_of_tiles_of_many_axes(device, shape):
    axes = np.random.default_rng(0).permutation(len(shape)).tolist()
    data = np.arange(math.prod(shape)).astype("complex128").reshape(shape)
    got = ix.permute_dims(ix.asarray(data, device=device), axes).copy()
    assert_same(got, data.transpose(axes))


@pytest.mark.parametrize("source", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e5m2"])
def test_casts_to_float8_have_the_hosts_bits(gpu, source, dtype):
    bits = ix.arange(-(2**15), 2**15, dtype="int16")
    if source == "float32":  # every tie, and its two neighbours
        bits = (bits.astype("int32") << 16) + ix.asarray([[-1], [0], [1]], dtype="int32")
    x = bits.view(source)
    expected = ix.to(x.astype(dtype).view("uint8"), "numpy")
    assert_same(x.to_device(gpu).astype(dtype).view("uint8"), expected)


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32"])
def test_flipped_cropped_photos_to_planes(device, dtype):
    photos = np.random.default_rng(0).integers(0, 256, (3, 45, 131, 3), dtype="uint8")
    for index in np.s_[:, 2:-3, -4:5:-1], np.s_[..., ::-1]:
        view = ix.asarray(photos, device=device)[index]
        planes = ix.asarray(ix.permute_dims(view, (0, 3, 1, 2)), order="C", dtype=dtype)
        assert_same(planes, photos[index].transpose(0, 3, 1, 2).astype(dtype))
        assert_same(ix.asarray(view, order="C", dtype=dtype), photos[index].astype(dtype))


def test_a_copy_like_the_last_in_all_but_one_way():
    """The host keeps its last plan."""
    a = np.arange(2 * 90 * 140, dtype="int32").reshape(2, 90, 140)
    sources = [a[0].T, a[1].T, a[1].T[::-1], a[1].view("float32").T, a[1].T, a[1].T[:, :-1]]
    for source, dtype in [(source, dtype) for source in sources for dtype in ("int32", "float32")]:
        got = ix.to(source, "numpy", dtype=dtype, order="C")
        np.testing.assert_array_equal(got, source.astype(dtype), strict=True)


@pytest.mark.parametrize("code", ["i2", "f4", "f8", "c16"])
def test_byte_swaps_and_misaligned_memory(code):
    native = values(np.random.default_rng(0), (70, 131), code)
    assert_same(ix.asarray(native.astype(">" + code)), native)
    misaligned = np.frombuffer(b"\0" + native.tobytes(), code, offset=1).reshape(native.shape)
    assert_same(ix.asarray(misaligned.T, order="C"), native.T)


@pytest.fixture
def restores_threads():
    before = ix.get_num_threads()
    yield
    ix.set_num_threads(before)


@pytest.mark.usefixtures("restores_threads")
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_large_copy_is_the_same_on_any_number_of_threads(dtype):
    source = np.random.default_rng(0).random((131, 67, 389), "float32")[:, ::-1].transpose(2, 0, 1)
    expected = source.astype(dtype, order="C")
    for threads in (1, 2, 7, 32):
        ix.set_num_threads(threads)
        got = np.zeros_like(expected)
        ix.copyto(got, source)
        assert_same(got, expected, f"{threads} threads")


def test_a_cast_of_more_elements_than_32_bits_count(device):
    """Into an existing array, since a new one is filled in parts."""
    skip_if_emulated(device, "2 GB")
    x = ix.zeros(2**31 + 2**20 + 5, dtype="uint8", device=device)
    x[2**31 + 1] = x[-2] = 7
    truths = ix.ones(x.shape, dtype="bool", device=device)
    ix.copyto(truths, x, casting="unsafe")
    assert ix.count_nonzero(truths).item() == 2
    assert truths[2**31 + 1].item()
    assert truths[-2].item()
