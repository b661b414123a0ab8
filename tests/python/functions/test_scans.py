"""Cumulative functions along any axis of any layout."""

import numpy as np
import pytest
from checks import assert_equal, values
from emulation import by_speed, skip_if_emulated
from layouts import (
    DENSE,
    MISALIGNED,
    TRANSPOSED,
    Layout,
    on_new_queue,
    random_layout,
    random_shape,
    small_numbers,
)

import isthmus as ix

# A shape, the layouts of the input and the result, and the axis.
CASES = {
    "one": ((1,), DENSE, DENSE, 0),
    "empty": ((3, 0), DENSE, DENSE, 1),
    "tiny": ((5, 7, 3), Layout((2, 0, 1), steps=(1, -2, 1)), Layout(steps=(1, -1, 1)), 1),
    "flat": ((20011,), DENSE, DENSE, 0),
    "flat, in parts": ((100003,), DENSE, DENSE, 0),
    "long rows, in parts": ((3, 40000), DENSE, DENSE, 1),
    "rows": ((67, 144), DENSE, DENSE, 1),
    "odd rows": ((67, 131), DENSE, DENSE, 1),
    "rows of 4": ((3001, 4), DENSE, DENSE, 1),
    "columns": ((600, 144), DENSE, DENSE, 0),
    "odd columns, in parts": ((2100, 37), DENSE, DENSE, 0),
    "4 columns, in parts": ((20011, 4), DENSE, DENSE, 0),
    "short columns": ((3, 4000), DENSE, DENSE, 0),
    "middle": ((5, 300, 12), DENSE, DENSE, 1),
    "transposed": ((132, 72), TRANSPOSED, DENSE, 1),
    "reversed": ((20011,), Layout(steps=(-1,)), DENSE, 0),
}


def check_sum(device, rng, dtype, shape, layout, out_layout, axis):
    data = small_numbers(rng, shape, dtype)
    expected = np.cumsum(data, axis)
    got = out_layout.written_by(
        lambda out: ix.cumulative_sum(layout.of(data, device), axis=axis, out=out),
        shape,
        expected.dtype,
        device,
    )
    np.testing.assert_array_equal(got, expected, err_msg=str((shape, layout, out_layout, axis)))


@pytest.mark.parametrize("case", CASES)
def test_each_layout(device, case):
    for dtype in by_speed(device, ["float32"], ["bool", "int32", "float32", "complex128"]):
        check_sum(device, np.random.default_rng(0), dtype, *CASES[case])


@pytest.mark.parametrize("seed", range(4))
def test_random_layouts(device, seed):
    rng = np.random.default_rng(seed)
    for case in range(by_speed(device, 10, 24)):
        # Small arrays share one kernel.
        large = case < by_speed(device, 1, 16)
        shape = random_shape(
            rng, int(rng.integers(5000, 200000) if large else rng.integers(1, 500))
        )
        layouts = (random_layout(rng, len(shape)) for _ in range(2))
        check_sum(device, rng, "float32", shape, *layouts, int(rng.integers(len(shape))))


def test_a_line_of_thousands_of_tiles_in_place(device):
    data = np.random.default_rng(0).integers(-(2**40), 2**40, 2100 * 2048 + 5)
    x = ix.asarray(data, device=device, copy=True)
    assert_equal(ix.cumulative_sum(x, out=x), np.cumsum(data))


def test_a_long_line_is_rounded_alike_every_time(device):
    data = np.random.default_rng(0).normal(size=(2, by_speed(device, 200_001, 5_000_001)))
    x = ix.asarray(data, dtype="float32", device=device)
    first = values(ix.cumulative_sum(x, axis=1))
    np.testing.assert_allclose(first, np.cumsum(values(x), 1, "float64"), atol=0.01)
    for _ in range(by_speed(device, 1, 10)):
        assert_equal(ix.cumulative_sum(x, axis=1), first)


def test_products_wrap(device):
    for case in by_speed(device, ["rows"], CASES):
        shape, layout, _, axis = CASES[case]
        data = small_numbers(np.random.default_rng(1), shape, "int8") | 1
        assert_equal(ix.cumulative_prod(layout.of(data, device), axis=axis), np.cumprod(data, axis))


def test_complex_products_start_from_their_first_value(device):
    data = np.array([[complex(np.inf, 2)], [3j]], "complex64")
    assert_equal(ix.cumulative_prod(ix.asarray(data, device=device), axis=1), data)


def test_logsumexp(device):
    data = np.random.default_rng(2).normal(0, 30, (9, 1000)).astype("float32")
    got = values(ix.cumulative_logsumexp(ix.asarray(data, device=device), axis=1))
    np.testing.assert_allclose(got, np.logaddexp.accumulate(data.astype("float64"), 1), 1e-5, 1e-5)


@pytest.mark.parametrize("axis", [0, 1])
def test_include_initial(device, axis):
    data = small_numbers(np.random.default_rng(3), (67, 144), "float32")
    got = ix.cumulative_sum(ix.asarray(data, device=device), axis=axis, include_initial=True)
    assert_equal(got, np.cumulative_sum(data, axis=axis, include_initial=True))


def test_broadcast_input(device):
    x = ix.broadcast_to(ix.asarray(2, dtype="float32", device=device), (100003,))
    assert_equal(ix.cumulative_sum(x), np.arange(2, 200008, 2), "float32")


def test_in_place(device):
    data = small_numbers(np.random.default_rng(4), 100003, "float32")
    ours = ix.asarray(data, device=device, copy=True)
    ix.cumulative_sum(ours, out=ours)
    assert_equal(ours, np.cumsum(data))


@pytest.mark.parametrize("case", ["tiny", "flat, in parts", "4 columns, in parts"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_special_values_reach_only_what_follows(device, case, value):
    shape, layout, _, axis = CASES[case]
    data = np.full(shape, -0.0, "float32")
    data.flat[data.size // 2] = value
    got, expected = values(ix.cumulative_sum(layout.of(data, device), axis=axis)), data.cumsum(axis)
    np.testing.assert_array_equal(got, expected)
    assert np.signbit(got[expected == 0]).all()


def test_halves_accumulate_in_float32(device):
    for dtype in by_speed(device, ["float16"], ["float16", "bfloat16"]):
        got = ix.cumulative_sum(ix.ones(8192, dtype=dtype, device=device))
        assert got.tolist() == ix.arange(1, 8193).astype(dtype).tolist()


@pytest.mark.parametrize("case", ["flat, in parts", "rows", "columns"])
def test_rounding_does_not_depend_on_the_address(device, case):
    shape, _, _, axis = CASES[case]
    data = np.random.default_rng(5).random(shape, "float32")
    first, second = (
        values(ix.cumulative_sum(layout.of(data, device), axis=axis))
        for layout in (DENSE, MISALIGNED)
    )
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, np.cumsum(data, axis, "float64"), 1e-4)


def test_queues_are_ordered_by_their_operands(device):
    x = ix.ones(100003, dtype="float32", device=device)
    result = ix.cumulative_sum(on_new_queue(x))
    x[...] = 0
    assert_equal(result, np.arange(1, 100004), "float32")


def test_more_elements_than_32_bits_count(device):
    skip_if_emulated(device, "2 GB")
    x = ix.zeros(2**31 + 5, dtype="uint8", device=device)
    x[-1] = 1
    assert_equal(ix.cumulative_sum(x, dtype="uint8")[-2:], [0, 1], "uint8")
