"""Keys that mix arrays, masks, integers and slices follow NumPy's rules."""

import numpy as np
import pytest
from checks import assert_equal, random_view

import isthmus as ix


def random_key(rng, shape):
    key, axis = [], 0
    count = int(rng.integers(0, 4))
    while axis < len(shape):
        length = shape[axis]
        choice = rng.choice(["slice", "integer", "array", "column", "mask", "new", "rest", "true"])
        if choice == "mask":
            rank = int(rng.integers(1, len(shape) - axis + 1))
            mask = np.zeros(shape[axis : axis + rank], bool)
            mask.flat[rng.permutation(mask.size)[:count]] = True
            key.append(mask)
            axis += rank
        elif choice in ("new", "true"):
            key.append(None if choice == "new" else True)
        elif choice == "rest":
            if not any(item is ... for item in key):
                key.append(...)
                axis += int(rng.integers(0, len(shape) - axis + 1))
        else:
            low = -length if length else 0
            indices = rng.integers(low, max(length, 1), (2, 1) if choice == "column" else count)
            options = {
                "slice": slice(None, None, -2),
                "integer": int(rng.integers(low, max(length, 1))),
            }
            key.append(options.get(choice, indices.astype(rng.choice(["int8", "int64"]))))
            axis += 1
    return tuple(key)


def test_random_keys_read_and_write_as_in_numpy(device):
    rng = np.random.default_rng(0)
    checked = 0
    while checked < (600 if device.backend == "host" else 40):
        whole = rng.integers(0, 999, rng.integers(1, 6, rng.integers(1, 5))).astype("int32")
        view, ours = random_view(rng, whole), ix.asarray(whole, device=device, copy=True)
        a, x = view(whole), view(ours)
        key = random_key(rng, a.shape)
        moved = tuple(ix.asarray(k, device=device) if isinstance(k, np.ndarray) else k for k in key)
        try:
            expected = a[key]
        except IndexError:
            continue
        assert_equal(x[moved], expected)
        # Repeated indices get equal values, so the order of the writes does not matter.
        value = -expected if checked % 2 else np.int32(-1)
        a[key] = value
        x[moved] = ix.asarray(value, device=device)
        assert_equal(ours, whole)
        checked += 1


def test_lists_ranges_and_booleans_are_keys(device, a):
    x = ix.asarray(a, device=device)
    for key in (
        [1, 0],
        [],
        [[1], [0]],
        (0, range(3)),
        (slice(None), (4, 0)),
        [False, True],
        True,
        False,
        np.True_,
    ):
        assert_equal(x[key], a[key])


def test_an_empty_axis_of_a_mask_stands_for_any_length(device, a):
    x = ix.asarray(a, device=device, copy=True)
    for shape in [(0,), (2, 0), (0, 0)]:
        mask = ix.empty(shape, dtype="bool", device=device)
        assert_equal(x[mask], a[np.empty(shape, bool)])
        x[mask] = 1
    assert_equal(x, a)


def test_more_index_arrays_than_one_pass_takes(device):
    a = np.arange(2**11, dtype="int32").reshape((2,) * 11)
    key = tuple(np.random.default_rng(1).integers(-2, 2, (11, 7)))
    assert_equal(ix.asarray(a, device=device)[tuple(k.tolist() for k in key)], a[key])


def test_values_and_indices_may_overlap_the_destination(device):
    a = np.array([3, 0, 1, 2, 4], "int32")
    x = ix.asarray(a, device=device, copy=True)
    x[x] = x[::-1]
    a[a.copy()] = a[::-1].copy()
    assert_equal(x, a)
    flags = ix.asarray([True, False, True, True], device=device)
    flags[flags[::-1]] = False
    assert_equal(flags, [False, False, True, False])


def test_misaligned_arrays_are_read_and_written_in_place(device):
    a = np.arange(6, dtype="int32")
    x = ix.zeros(25, dtype="uint8", device=device)[1:].view("int32")
    x[...] = ix.asarray(a, device=device)
    x[[1, 4]] = x[[0, 5]]
    x[x == 3] = 9
    assert_equal(x[x > 0], [2, 9, 5, 5], "int32")


@pytest.mark.parametrize("dtype", ["bool", "float8_e5m2", "bfloat16", "complex128"])
def test_every_width_is_moved_unchanged(dtype):
    x = ix.asarray([1, 0, 1, 1]).astype(dtype)
    x[[True, False, False, True]] = 0
    x[[1]] = x[[2]]
    assert x.tolist() == [0, 1, 1, 0]
