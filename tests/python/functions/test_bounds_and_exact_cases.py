"""A bounded function keeps its bounds, and a result that the type holds exactly is exact."""

import math

import ml_dtypes
import numpy as np
import pytest
from checks import values
from references import assert_none

import isthmus as ix
from isthmus import _core

RANGES = {
    "sin": (-1, 1),
    "cos": (-1, 1),
    "tanh": (-1, 1),
    "erf": (-1, 1),
    "erfc": (0, 2),
    "expit": (0, 1),
    "ndtr": (0, 1),
    "exp": (0, np.inf),
    "expm1": (-1, np.inf),
    "cosh": (1, np.inf),
    "acosh": (0, np.inf),
    "acos": (0, np.pi),
    "asin": (-np.pi / 2, np.pi / 2),
    "atan": (-np.pi / 2, np.pi / 2),
}


@pytest.fixture(params=["float32", "float64"])
def dtype(request, device):
    if device.backend == "test":
        pytest.skip("the test driver compiles slowly, and has the host's functors")
    return np.dtype(request.param)


@pytest.fixture
def run(device, dtype):
    def call(name, *operands):
        function = getattr(ix, name, None) or getattr(ix.special, name)
        return values(function(*(ix.asarray(np.array(x, dtype), device=device) for x in operands)))

    return call


@pytest.fixture
def assert_exact(run, dtype):
    def check(name, *operands, gives):
        *arrays, expected = (np.array(x, dtype) for x in np.broadcast_arrays(*operands, gives))
        got = run(name, *arrays)
        assert_none(got != expected, arrays, got, expected)

    return check


def near_bounds(dtype):
    """Beside the peaks of sin and cos, beside 1, in the tails, and of every size."""
    rng, info, count = np.random.default_rng(0), np.finfo(dtype), 100_000
    nudges = rng.standard_normal(count) * 10 ** rng.uniform(-12, -2, count)
    parts = [
        rng.integers(0, 9, count) * np.pi / 2 + nudges,
        1 + nudges,
        rng.uniform(0, 40, count),
        2 ** rng.uniform(info.minexp - info.nmant, info.maxexp - 1, count),
        [1.042e-10, 1.570681, 1, np.inf],
    ]
    x = np.concat(parts).astype(dtype)
    return np.concat([x, -x])


@pytest.mark.parametrize("name", RANGES)
def test_a_function_stays_in_its_range(run, dtype, name):
    x, (low, high) = near_bounds(dtype), map(dtype.type, RANGES[name])
    got = run(name, x)
    assert_none((got < low) | (got > high), [x], got, got.clip(low, high))


@pytest.mark.parametrize("half", ["float16", ml_dtypes.bfloat16])
def test_every_half_stays_in_range(half):
    x = ix.asarray(np.arange(2**16, dtype="uint16").view(half))
    for name, bounds in RANGES.items():
        got = values((getattr(ix, name, None) or getattr(ix.special, name))(x)).astype("float32")
        low, high = np.array(bounds).astype(half).astype("float32")
        assert not np.any((got < low) | (got > high)), name


def test_functions_of_two_operands_stay_in_range(run, dtype):
    x = near_bounds(dtype)
    y = np.random.default_rng(1).permutation(x)
    assert np.all(abs(run("atan2", x, y)) <= dtype.type(np.pi))
    assert np.all(run("hypot", x, y) >= np.maximum(abs(x), abs(y)))
    assert np.all(run("logaddexp", x, y) >= np.maximum(x, y))


def test_reductions_stay_in_range(device, dtype):
    rows = np.random.default_rng(2).uniform(0, 1e6, (500, 1)).astype(dtype).repeat(77, axis=1)
    x = ix.asarray(rows, device=device)
    assert np.all(values(ix.var(x, axis=1)) >= 0)
    assert np.all(values(ix.logsumexp(x, axis=1)) >= rows[:, 0])
    assert np.all(values(ix.reduce_hypot(x, axis=1)) >= rows[:, 0])


def test_tiny_operands(assert_exact, dtype):
    x = near_bounds(dtype)
    tiny = x[abs(x) < np.finfo(dtype).eps / 8]
    for name in ("cosh", "exp", "exp2"):
        assert_exact(name, tiny, gives=1)
    assert_exact("cos", x[abs(x) < np.sqrt(np.finfo(dtype).eps) / 4], gives=1)
    for name in ("sin", "tan", "asin", "atan", "sinh", "tanh", "asinh", "atanh", "expm1", "log1p"):
        assert_exact(name, tiny, gives=tiny)


def test_peaks(assert_exact):
    assert_exact("sin", np.array([1, -1, 3]) * np.pi / 2, gives=[1, -1, -1])
    assert_exact("cos", [0, np.pi, -np.pi], gives=[1, -1, -1])


def test_roots(assert_exact, dtype):
    info = np.finfo(dtype)
    k = np.arange(-int(2 ** (info.nmant / 3)), 2 ** (info.nmant / 3))
    assert_exact("cbrt", k**3, gives=k)
    twos = 2.0 ** np.arange((info.minexp - info.nmant) // 3 + 1, (info.maxexp - 12) // 3)
    assert_exact("cbrt", 2197 * twos**3, gives=13 * twos)
    k = np.arange(1, 800)
    assert_exact("hypot", 3 * k, 4 * k, gives=5 * k)
    assert_exact("pow", k * k, 0.5, gives=k)


def test_logarithms_and_exponentials(assert_exact, dtype):
    info = np.finfo(dtype)
    k = np.arange(info.minexp - info.nmant, info.maxexp)
    assert_exact("log2", np.ldexp(1.0, k), gives=k)
    assert_exact("exp2", k, gives=np.ldexp(1.0, k))
    k = np.arange(int(np.log10(info.tiny)), int(np.log10(info.max)) + 1)
    assert_exact("log10", [float(f"1e{each}") for each in k], gives=k)


def test_powers(assert_exact, dtype):
    most = 2 ** (np.finfo(dtype).nmant + 1)
    cases = [(b, e, b**e) for b in range(-200, 200) for e in range(54) if abs(b**e) < most]
    bases, exponents, powers = np.array(cases, "float64").T
    assert_exact("pow", bases, exponents, gives=powers)
    assert_exact("pow", [1.5, 4, 9], [3, -2, 1.5], gives=[3.375, 0.0625, 27])
    x = near_bounds(dtype)
    assert_exact("pow", x, 1, gives=x)


@pytest.mark.parametrize("kind", ["float16", "bfloat16", "float32", "int16"])
def test_common_powers_have_the_hosts_bits(real_device, kind):
    if ix.Device(real_device) == ix.Device("cpu"):
        pytest.skip("the host is the judge")
    x = ix.arange(-(2**15), 2**15, dtype="int16")
    x = x.view("bfloat16").astype(kind) if kind == "float32" else x.view(kind)
    for power in {"int16": [3, 0.5], "float32": [-1, 0.5]}.get(kind, [3, -1, 0.5]):
        got, expected = (
            values(ix.pow(x.to_device(on), power)).astype(float) for on in (real_device, "cpu")
        )
        if (kind, power) == ("int16", 0.5):  # without libmvec, the host's pow may be a bit off
            with np.errstate(invalid="ignore"):
                expected = np.sqrt(values(x).astype(float))
        np.testing.assert_array_equal(got, expected)
        np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(expected[got == 0]))


def rounded_once(name, x):
    return getattr(np, name)(x.astype(np.longdouble)).astype(float)


@pytest.mark.parametrize("name", ["exp", "log", "log1p", "log10"])
def test_the_host_nearly_always_rounds_doubles_correctly(name):
    if name == "log10" and _core.instruction_set() == "baseline":
        pytest.skip("it needs fused multiply-adds for that")
    rng = np.random.default_rng(0)
    x = np.concatenate(
        [np.arange(1.0, 700), rng.uniform(0, 4, 5000), 10 ** rng.uniform(-20, 2, 5000)]
    )
    x = np.concatenate([x, -x, [-740, -708.5, 709.7]]) if name == "exp" else x
    got, expected = values(getattr(ix, name)(x)), rounded_once(name, x)
    np.testing.assert_array_max_ulp(got, expected, 1)
    assert np.mean(got != expected) < 0.03


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_the_host_rounds_the_common_angles_correctly(name):
    if _core.instruction_set() == "baseline":
        pytest.skip("without fused multiply-adds they are libmvec's")
    degrees = np.radians(np.arange(-720, 721))
    x = np.concatenate([degrees, np.pi / 2 * np.random.default_rng(0).integers(2**28, size=2000)])
    got, expected = values(getattr(ix, name)(x)), rounded_once(name, x)
    np.testing.assert_array_max_ulp(got, expected, 1)
    assert np.mean(got != expected) < 0.03
    assert got[720:1081:30].tolist() == expected[720:1081:30].tolist()


@pytest.mark.parametrize("base", [2, 3, 5, 10, 16])
def test_a_quotient_of_logarithms_counts_digits_as_in_python(base):
    powers = [float(base**n) for n in range(1, 13)]
    digits = ix.floor(ix.log(ix.asarray(powers)) / math.log(base))
    assert digits.tolist() == [math.floor(math.log(x) / math.log(base)) for x in powers]
    assert ix.exp(ix.asarray(1.0)) == math.e
