"""NumPy's functions on host Arrays: which run in Isthmus, and which are left to NumPy."""

import warnings

import numpy as np
import pytest
import scipy.special
from checks import values

import isthmus as ix
from isthmus._dispatch.call import Call
from isthmus._functions.table import SPECIAL

# x is 2 x 3 x 4, m is 4 x 4, v has 4 elements, k has whole numbers, and n is x with NaNs.
CALLS = """
np.float64(2) * x;  np.float32(0.5) < x;  np.array(3) - k;  np.int8(2) ** k;  np.True_ & (k > 1)
np.exp(x);  np.arctan2(x, v);  np.add(x, [1, 2, 3, 4]);  np.fmax(n, x[::-1]);  np.fmin(0, n)
np.deg2rad(k);  np.degrees(v);  np.divmod(k, 3);  np.divmod(np.int64(7), k + 1);  np.rint(k)
np.matmul(x, m);  np.vecdot(x, v);  np.multiply.outer(v, m);  scipy.special.expit(v)
np.add(x, 1, out=x);  np.sqrt(abs(x), out=x, where=x > 0);  np.add(k, k, dtype="float32")
np.multiply(k, 1.5, out=k, casting="unsafe");  np.add.reduce(x);  np.multiply.reduce(x, (0, 2))
np.maximum.reduce(x, axis=None, keepdims=True);  np.logical_or.reduce(x > 1, 1)
np.add.reduce(k, dtype=np.dtype("float32"));  np.add.accumulate(x);  np.multiply.accumulate(v)

np.sum(x);  np.prod(x, 1);  np.amax(x, 0);  np.min(x);  np.mean(k);  np.std(x, ddof=1)
np.var(x, 1, correction=1);  np.any(x > 2);  np.all(x);  np.argmin(x, 1);  np.cumsum(x)
np.cumprod(x, 2);  np.ptp(x, 1);  np.count_nonzero(k);  np.trace(m, 1);  np.average(x, 1)
np.average(x, 2, abs(v), True);  np.average(k, weights=k);  np.average(x, (0, 1), returned=True)
np.nansum(n);  np.nansum(k);  np.nanprod(n, 1, keepdims=True);  np.nancumsum(n, 1)
np.nancumprod(n);  np.nanmean(n, 2);  np.nanvar(n, 2, ddof=1);  np.nanstd(n);  np.nanmean(k)
np.nanmean(n, where=v > 0);  np.nanmax(n, 2);  np.nanmin(n);  np.nanmin(k);  np.nanargmax(n)
np.nanargmin(n, 1);  np.median(x);  np.median(n, 1);  np.median(k);  np.nanmedian(n, 2)
np.median(x, (0, 2), keepdims=True);  np.nanmedian(n);  np.quantile(x, 0.3);  np.percentile(k, 40)
np.quantile(n, [[0, 0.25], [0.9, 1]], 1, keepdims=True);  np.nanpercentile(n, [10, 75], axis=2)
np.quantile(x.astype("float32"), 0.7, axis=0);  np.nanquantile(n, 0.5);  np.bincount(k)
np.bincount(k, k * 0.5, 9)

np.concatenate([x, x], 1);  np.concatenate((v, [1]), dtype="float32");  np.concatenate(x, None)
np.concatenate([v[:2], v[:2] * 2], out=m[0]);  np.stack([v, v], 1);  np.vstack([v, m])
np.hstack([v, 1]);  np.hstack([m, m]);  np.dstack([m, m]);  np.dstack([v, v]);  np.append(m, 1)
np.column_stack([v, m]);  np.transpose(x);  np.transpose(x, (1, 0, 2));  np.swapaxes(x, 0, 2)
np.moveaxis(x, 0, -1);  np.rollaxis(x, 2);  np.matrix_transpose(x);  np.reshape(x, (4, -1))
np.reshape(x, (4, 6), order="F");  np.ravel(x[:, ::2]);  np.ravel(x, "F");  np.squeeze(x[:1])
np.expand_dims(v, (0, 2));  np.atleast_1d(v[0]);  np.atleast_2d(v, m);  np.atleast_3d(v)
np.atleast_3d(v[0]);  np.broadcast_to(v, (2, 4));  np.broadcast_arrays(v, m, 1);  np.flip(x, 1)
np.flipud(m);  np.fliplr(m);  np.roll(x, 1, 2);  np.roll(m, -3);  np.tile(v, (2, 2))
np.repeat(v, 2);  np.split(x, 2);  np.array_split(v, 3);  np.hsplit(m, 2);  np.vsplit(m, [1])
np.dsplit(x, 2);  np.diagonal(x, 1, 1, 2);  np.diag(v, -1);  np.diag(m, 1);  np.tril(m, -1)
np.triu(x);  np.meshgrid(v, k);  np.copy(x);  np.astype(k, "int8");  np.zeros_like(x)
np.ones_like(k, "float32", shape=(2, 2));  np.full_like(k, 2.5);  np.empty_like(x).shape
np.shape(x);  np.ndim(x);  np.size(x, 1);  np.iscomplexobj(x);  np.result_type(k, "float32", 1j)
np.can_cast(k, "int8");  np.shares_memory(x, x[0]);  np.real(x * 1j);  np.imag(x * 1j)

np.where(x > 0, x, 0);  np.where(k);  np.nonzero(k);  np.flatnonzero(m > 0);  np.argwhere(m > 0)
np.take(v, k % 4);  np.take_along_axis(m, np.argsort(m), 1);  np.clip(x, 0, 1);  np.around(x, 1)
np.sort(x, None);  np.sort(n, 1);  np.searchsorted(np.sort(v), x);  np.isin(k, [1, 2])
np.unique(k);  np.unique(k, True, True, True);  np.unique(n);  np.unique(n, True, True, True)
np.unique(n, equal_nan=False);  np.unique(k, return_counts=True);  np.diff(x, 2);  np.diff(k > 1)
np.diff(m, axis=0, prepend=0, append=m);  np.nan_to_num(n / (x > 0));  np.nan_to_num(n * 1j, nan=2)
np.angle(v + 1j, deg=True);  np.isclose(x, v);  np.allclose(x, x);  np.array_equal(n, n)
np.array_equal(n, n, equal_nan=True);  np.array_equal(v, m);  np.array_equiv(v, [v, v])
(np.copyto(m, v), m);  (np.fill_diagonal(m, 0), m)
(np.put_along_axis(m, m.argsort()[:, :1], 9, 1), m)

np.dot(x, m);  np.dot(2, v);  np.vdot(m * 1j, m);  np.inner(x, m);  np.outer(m, v)
np.tensordot(x, m, 1);  np.cross(v[:3], v[1:]);  np.linalg.norm(x);  np.linalg.norm(m, 1)
np.linalg.norm(x, np.inf, 1);  np.linalg.norm(x, "nuc", (2, 0), True);  np.linalg.solve(m, v)
np.linalg.inv(m);  np.linalg.det(m);  np.linalg.slogdet(m);  np.linalg.cholesky(m @ m.T)
np.linalg.svd(m, compute_uv=False);  np.linalg.svd(x, False).S;  abs(np.linalg.qr(m, "r"))
np.linalg.eigh(m, "U").eigenvalues;  np.linalg.eigvalsh(m);  np.linalg.pinv(x)
np.linalg.matrix_rank(m);  np.linalg.matrix_rank(m, 1.0);  np.linalg.matrix_power(m, 3)
np.linalg.vector_norm(x, axis=1);  np.fft.fft(x, 6, 1);  np.fft.irfft(np.fft.rfft(v), norm="ortho")
np.fft.fft2(x);  np.fft.irfft2(x);  np.fft.rfftn(x, axes=(0, 1));  np.fft.fftshift(x, 1)

np.zeros((2, 3), like=x);  np.ones(2, "int8", like=x);  np.full(2, 7, like=x)
np.eye(2, k=1, like=x);  np.add(k, 1, dtype="int8");  np.full_like(x, 3, "int8")
np.arange(1, 7, 2, like=x);  np.asarray([1, 2], like=x);  np.array(v, "float32", like=x)
np.identity(2, like=x);  np.ascontiguousarray(m.T, like=x);  np.tri(3, like=x)
np.fromiter(range(3), "int32", like=x);  np.empty(0, like=x);  np.array(v, ndmin=3, like=x)
"""
CALLS = [call for line in CALLS.splitlines() for call in line.split(";  ") if call]


@pytest.fixture
def without_numpy(monkeypatch):
    """Where the host reaches the memory, NumPy would compute what we leave to it, and pass."""

    def forbidden(*args, **kwargs):
        pytest.fail("NumPy computed this")

    monkeypatch.setattr(Call, "on_views", forbidden)


def evaluate(call, convert):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2, 3, 4))
    n = np.where(x < -0.7, np.nan, x)
    n[0, 0] = np.nan
    data = {"x": x, "n": n, "m": rng.normal(size=(4, 4)), "v": rng.normal(size=4)}
    data["k"] = np.array([3, 0, 5, 3, 1, 3])
    data["c"] = data["v"] + 1j * data["m"][0]
    with warnings.catch_warnings(action="ignore"):
        return eval(call, {"np": np, "scipy": scipy} | {k: convert(v) for k, v in data.items()})


def assert_same(got, expected, device):
    if isinstance(expected, list | tuple):
        assert isinstance(got, list if isinstance(expected, list) else tuple)
        for one, other in zip(got, expected, strict=True):
            assert_same(one, other, device)
    elif isinstance(got, ix.Array) or isinstance(expected, np.ndarray | np.generic):
        assert isinstance(got, ix.Array)
        assert got.device == device
        expected = np.asarray(expected)
        tolerance = np.finfo(np.result_type(expected, 1.0)).eps ** 0.75
        np.testing.assert_allclose(values(got), expected, tolerance, tolerance, strict=True)
    else:
        assert (type(got), got) == (type(expected), expected)


@pytest.mark.usefixtures("without_numpy")
@pytest.mark.parametrize("call", CALLS)
def test_a_call_runs_in_isthmus(call):
    assert_same(evaluate(call, ix.asarray), evaluate(call, np.asarray), "cpu")


@pytest.mark.parametrize("name", SPECIAL)
def test_scipys_ufuncs_have_its_types(name, monkeypatch):
    left_to_scipy, on_views = [], Call.on_views
    monkeypatch.setattr(Call, "on_views", lambda *args: left_to_scipy.append(1) or on_views(*args))
    ufunc = getattr(scipy.special, name)
    for dtype in ["bool", "int8", "uint16", "int64", "float16", "float32", "float64"]:
        data = np.array([0.25, 1, 3]).astype(dtype)
        assert_same(ufunc(ix.asarray(data)), ufunc(data), "cpu")
    assert not left_to_scipy
    if "D->D" in ufunc.types:
        assert_same(ufunc(ix.asarray(data * 1j)), ufunc(data * 1j), "cpu")


@pytest.mark.parametrize("error", [TypeError, ValueError, IndexError, AttributeError])
def test_an_error_of_ours_is_never_left_to_numpy(monkeypatch, error):
    def broken(*args, **kwargs):
        raise error("ours")

    for name in ("sum", "mean", "cumulative_sum", "order_statistics", "where"):
        monkeypatch.setattr(ix._core, name, broken)
    for function in 2 * (np.spacing, np.median, np.mean, np.cumsum, np.trace):
        with pytest.raises(error, match="ours"):
            function(ix.ones((2, 2)))


# NumPy takes these arguments, and the standard's functions refuse them. c is a complex vector.
NUMPYS_CALLS = """
np.maximum(c, v);  np.less(v, [1j]);  np.sort(c);  np.argmax(c);  np.median(c);  np.sum(v[0], 0)
np.mean(k, dtype=int);  np.sum(c, dtype=float);  np.sum(m, 0, out=k[:4]);  np.equal(k, None)
np.hypot(v, 2**70);  np.roll(m, k[:2], (0, 1));  np.tile(v, k[:2]);  np.take(v, v > 0)
np.ravel(m.T, "K");  np.tril(v);  np.argwhere(v[0])
np.array_equal(k, "a");  np.copyto(v, c, "unsafe")
np.add(v, 1, order="F");  np.meshgrid(v, k, sparse=True);  np.isclose(a=v, b=v);  np.isin(k, ["a"])
np.maximum.reduce(k, dtype="int8");  np.searchsorted([0, 1], v);  np.arange(stop=3, like=v)
"""


@pytest.mark.parametrize(
    "call", [c for n in NUMPYS_CALLS.splitlines() for c in n.split(";  ") if c]
)
def test_what_only_numpy_allows_works(call):
    assert_same(evaluate(call, ix.asarray), evaluate(call, np.asarray), "cpu")
