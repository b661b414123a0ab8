"""A call of every function of isthmus.numpy, and the means to compare it with NumPy's.

A name in a call is a member of the namespace, or one of these operands. The first six take the type
that is under test:
    x, y    2 x 3 x 4, or 2 x 0 x 4         m   4 x 4               v   4 elements
    n       x with NaNs, if it can have any  u   7 elements, or none
    s       positive definite, 4 x 4         t   7 increasing floats  w   7 positive floats
    k       6 indices below 4                b   a mask for x         axis  None, 0, 1 and -1
"""

import io
import warnings

import numpy as np
from checks import values

import isthmus as ix

_CALLS = """
array(x, ndmin=5);  array([[1, 2.5]], "float32");  asarray(x, "complex128")
asanyarray(u, order="F");  ascontiguousarray(m.T);  asfortranarray(v[0]);  asarray_chkfinite(x)
require(m, None, "FW");  copy(x);  astype(x, "complex64");  empty((2, 3), "int8").shape
zeros((3, 0));  ones((2, 1), order="F");  full((2, 4), v);  full(2, 2.5, int);  full(3, 7)
empty_like(x, shape=(2, 2)).shape;  zeros_like(x);  ones_like(m.T, "float32", shape=(2, 3))
full_like(x, 2.5);  eye(2, 3, 1);  identity(2, int);  tri(3, 4, -1);  tril(x, -1);  triu(v, 1)
diag(v, -1);  diag(m, 1);  diagflat(m[:2, :2], 1);  diagonal(x, 1, 1, 2);  vander(v, 3)
vander(u, increasing=True);  from_dlpack(v.copy());  arange(5);  arange(1, 2, 0.3)
arange(stop=3, dtype="int8");  linspace(0, 1, 5);  linspace(-3, 3, 5, dtype=int)
linspace(v, m, 3, False, True, axis=1);  linspace(2, 3, 1, retstep=True);  logspace(0, v, 3)
logspace(0, 2, 3, base=w);  geomspace(-1, -8, 4);  geomspace(w, 9, 3, axis=1);  meshgrid(v, u, k)
meshgrid(v, u, sparse=True, indexing="ij");  indices((2, 3));  indices((2, 3), float, True)
fromfunction(lambda i, j: i - j, (2, 3));  m[ix_(k, [True, False, True, False])]
mgrid[0:3, 0:1:3j];  mgrid[1:7:2];  ogrid[0:2, 1:4];  r_[v, 0, 1:3, u];  r_["0,2", v, v]
r_["1,3,1", v, v];  c_[v, m];  m[s_[1:, 0]]

shape(x);  ndim([[1]]);  size(x);  size(x, 1);  reshape(x, (4, -1));  reshape(m, (2, 8), order="F")
ravel(x);  ravel(m.T, "K");  ravel(x, "F");  transpose(x);  permute_dims(x, (1, 0, 2))
matrix_transpose(x);  swapaxes(x, 0, 2);  moveaxis(x, 0, -1);  rollaxis(x, 2, 1);  squeeze(x[:1])
expand_dims(v, (0, 2));  flip(x, axis);  flipud(m);  fliplr(x);  rot90(x, 1, (1, 2));  rot90(m, 2)
rot90(m, -1);  roll(x, 2, axis);  roll(m, k[:2], (0, 1));  atleast_1d(v[0]);  atleast_2d(v, m)
atleast_3d(v);  atleast_3d(m, v[0]);  broadcast_to(v, (2, 4));  broadcast_arrays(v, m, 1)
broadcast_shapes((2, 1), 3);  broadcast(x, v).shape
lib.stride_tricks.sliding_window_view(x, (2, 2), (0, 2))
lib.stride_tricks.sliding_window_view(u, 3)
lib.stride_tricks.as_strided(m.copy()[1:], (2, 3), (v.itemsize, 3 * v.itemsize))

concatenate([x, y], axis);  concat((v, [1]), dtype="complex128")
concatenate([v[:2], v[2:]], out=m[0]);  concatenate(m);  stack([x, y], -1);  vstack([v, m])
row_stack([v, v]);  hstack([u, 1]);  hstack([m, m]);  dstack([v, v]);  column_stack([v, m])
block([[m, m], [v, v]]);  block([v, 1]);  append(x, y, axis);  unstack(x, axis=1);  split(x, 2)
split(u, k[:2]);  array_split(u, 3);  hsplit(m, 2);  vsplit(m, [1]);  dsplit(x, 2);  tile(x, (2, 1))
tile(v, k[:2]);  repeat(x, 2, axis);  repeat(v, k[:4]);  resize(u, (3, 3));  delete(x, 1, axis)
delete(m, k[:2], 1);  delete(u, s_[::2]);  delete(v, w[:4] > 1);  insert(x, 1, 1, axis)
insert(m, 1, v, 1);  insert(m, [1], v[:, None], 1);  insert(v, k[:4], v);  insert(v, s_[1:3], 1)
trim_zeros(r_[0, u, 0, 0]);  trim_zeros(pad(m, 1), "f");  pad(x, 1);  pad(m, (1, 2), "reflect")

nonzero(x);  flatnonzero(x);  argwhere(x);  argwhere(v[0]);  count_nonzero(x, axis);  where(b, x, 0)
where(b);  select([b, ~b & (y == 1)], [x, v], 1);  choose(k[:4], m)
choose(k[:4] - 2, [v, 1], mode="wrap");  take(x, k[1:3] % 2, axis);  take(v, k + 2, mode="clip")
take(v, w > 1);  compress([0, 1], x, axis);  take_along_axis(m, argsort(s), 1);  extract(b, x)
(put_along_axis(m, k[:4, None], 1, 1), m);  (put_along_axis(m := m.copy(), k[:2], 1, None), m)
(put(m.T, k[:3] + 15, v[:2], "wrap"), m);  (putmask(x, b, v[:3]), x);  (place(x, b, v[:3]), x)
(copyto(x, v, where=b), x);  (copyto(m, v), m);  (fill_diagonal(m, v[:3]), m)
(fill_diagonal(m, 1), m);  (fill_diagonal(m[:, :2], 1, True), m);  unravel_index(k * 3, (3, 4), "F")
unravel_index(k, (2, 3));  ravel_multi_index((k, k), (4, 2), ("raise", "clip"));  diag_indices(3, 3)
diag_indices_from(m);  tril_indices(3, 1, 4);  triu_indices(3, 1);  tril_indices_from(m)
triu_indices_from(m, 1);  mask_indices(3, triu, 1);  list(ndenumerate(m[:2, :2]))

real(x);  imag(x);  angle(x, True);  real_if_close(x + 0j);  iscomplex(x);  isreal(x)
isposinf(n / b);  isneginf(n / b);  fix(x);  round(x, 1);  around(x);  clip(x, 0, 1)
clip(x, v, None);  clip(k, max=v[0]);  sinc(x);  i0(x);  i0(t * 9)
nan_to_num(n / b, True, 2, 9, -9);  nan_to_num(n);  1 / real(nan_to_num(w * inf)) * 1e300
isclose(n, y, 0.3, equal_nan=True);  allclose(x, x);  array_equal(n, n, True);  array_equal(v, m)
array_equiv(v, [v, v]);  add(x, y, x);  sqrt(w, out=t, where=w > 1);  add(v, v, dtype="complex128")
divmod(w, 0.3, out=(None, t));  multiply(k, 1.5, out=k, casting="unsafe")
add(m.T, 1, order="C").flags.c_contiguous;  hypot(3, 4);  subtract.outer(v, u);  add.reduce(x, axis)
maximum.reduce(x, axis, initial=1);  fmin.reduce(n, (0, 2))
logical_or.reduce(x, axis, keepdims=True);  logaddexp.reduce(x);  bitwise_and.reduce(k, where=k > 0)
minimum.reduce(x, axis, where=b, initial=1);  subtract.reduce(x, 1)
subtract.reduce(x, where=b, initial=1);  gcd.reduce(k * 6);  add.accumulate(x, 1)
maximum.accumulate(x, -1);  subtract.accumulate(u);  add.reduceat(x, k, 2);  subtract.reduceat(m, k)
(add.at(v, k, u[:6]), v);  (add.at(m, (k, k), 1), m);  (subtract.at(m, (s_[:], k), v[0]), m)
(maximum.at(v, k, u[:6]), v);  (negative.at(v, k), v);  (divide.at(w, k, 2), w);  matmul(x, m)
matmul(m, m, axes=[(1, 0), (0, 1), (1, 0)]);  vecdot(x, y, axis=1);  matvec(x, v);  vecmat(v, m)

sum(x, axis);  sum(x, axis, where=b, initial=1);  sum(v[0], 0);  sum(m, 0, out=v)
prod(x, axis, keepdims=True);  max(x, axis);  amax(n, (0, 2));  min(x, axis, initial=1);  amin(x)
nanmax(n, axis);  ptp(x, axis);  nanmin(n, axis, where=b, initial=1);  all(x, axis)
any(x, axis, where=b);  argmax(x, axis);  argmin(x, axis, keepdims=True);  nanargmax(n[1])
nanargmin(n[1], 1);  mean(x, axis);  mean(x, where=b);  var(x, axis, correction=1);  std(x, axis)
nanmean(n, axis);  nanvar(n, axis, ddof=1);  nanstd(n, axis);  nansum(n, axis);  nanprod(n, axis)
cumsum(x, axis);  cumprod(x, axis);  nancumsum(n, axis);  nancumprod(n)
cumulative_sum(x, axis=1, include_initial=True);  cumulative_prod(u);  trace(x, 1, 0, 2)
average(x, axis, returned=True);  average(x, 2, w[:4], True);  average(x, (2, 0), s[:, :2] + 9)
median(x, axis);  nanmedian(n, axis, keepdims=True);  quantile(x, 0.3, axis);  quantile(u, [0, 1])
percentile(n, [[0, 25], [90, 100]], axis, keepdims=True)
nanquantile(n[::-1, ::-1, ::-1], w[:2] / 9, axis);  nanpercentile(n, 40, axis, method="hazen")
quantile(x, [0, 0.4, 1], 2, method="inverted_cdf", weights=w[:4])
nanquantile(n[1, 1], 0.5, method="inverted_cdf", weights=w[:4]);  quantile(u, linspace(0, 1, 40))
[quantile(u, [0, 0.1, 0.5, 3 / 7, 0.75, 1], method=name) for name in METHODS]
[nanquantile(n[1], [0.25, 0.5, 0.9], 1, method=name) for name in METHODS];  cov(m)
cov(m, v[:, None], False, True);  cov(u, t, fweights=k[:1] + arange(7, like=k), aweights=w)
corrcoef(m);  corrcoef(u, t);  bincount(k);  bincount(k, w[:6], 9);  histogram(x, 3)
histogram(u, t - 2, weights=w);  histogram(x, 4, (-1, 2), True)
[histogram_bin_edges(r_[u, t], rule) for rule in RULES];  histogram2d(u, t, (2, 3))
histogram2d(u, t, t, weights=w);  histogramdd(m[:, :3], 2, density=True)

sort(n, axis);  argsort(x, axis, stable=True);  sort_complex(u);  lexsort((x, b), 0)
partition(u, 3)[3];  sort(partition(x, (0, 2))[..., :2])
take_along_axis(x, argpartition(x, 1), -1)[..., 1];  searchsorted(sort(u), x, "right")
digitize(x, t - 2);  digitize(x, 2 - t, True);  isin(x, v, invert=True);  unique(n)
unique(n, True, True, True);  unique(n, equal_nan=False);  unique(m[k], True, True, True, 0)
unique(x, axis=1);  sort(unique_values(x));  unique_counts(k);  unique_inverse(k);  unique_all(k)
union1d(x, u);  intersect1d(u, r_[u[:2], v]);  intersect1d(x, x[1], return_indices=True)
setdiff1d(x, x[0]);  setxor1d(u, r_[u[:2], v])

dot(v, v);  dot(x, m);  dot(m, x.mT);  dot(2, v);  dot(m, v, out=v.copy());  vdot(x, y)
inner(x, m);  inner(v, v);  outer(m, u);  tensordot(x, y, ([0, 2], [0, 2]));  kron(m, u)
cross(m[:, :3], v[1:]);  cross(m[:2], m[1:], axis=0);  cross(m[:, :3], v[:2]);  cross(v[:2], v[2:])
einsum("ijk,kl->lij", x, m);  einsum("ii->i", m);  einsum("ii", m);  einsum("...k,...k", x, y)
einsum("i,j", v, u);  einsum("ij,jk,kl,l", m, m, m, v);  einsum("bij,bkj->bik", x, y)
einsum(x, [0, 1, 2], v[:1], [2], [1]);  einsum("ijk,ijk->", x, y, optimize=True)
einsum("ijk->ki", x);  einsum("i,i,i,i,i,ij->j", v, v, v, v, v, m)
einsum_path("ij,jk,k", m, m, v)[0]

diff(x, 2);  diff(m, axis=0, prepend=0, append=m);  ediff1d(x, v, v[0]);  gradient(x[0], 2.0)
gradient(u, t, edge_order=2);  gradient(m, t[:4], 0.5, edge_order=2);  trapezoid(x, dx=2, axis=0)
trapezoid(u, t);  unwrap(x * 3.0);  unwrap(k * 3, period=4);  interp(x, t - 2, u)
interp(x, t - 2, w, -1, 9);  interp(x, t, w, period=2);  [convolve(u, v, mode) for mode in MODES]
[correlate(v, u, mode) for mode in MODES];  correlate(u, v, "same");  convolve(t, [1, inf])
polyval(v, x);  polyadd(v, u);  polysub(v, u);  polymul(v, u);  polydiv(u, w[:3]);  polyder(u, 2)
polyint(v, 2, [1, 2]);  poly(v);  poly(s);  sort(abs(roots(r_[0, w, 0])));  polyfit(t, w, 2)
polyfit(t[:4], m, 1, w=w[:4], cov=True);  polyfit(t, u, 1, full=True);  bartlett(5);  hanning(1)
hamming(4);  blackman(0);  kaiser(5, 9);  packbits(b, axis);  packbits(k, bitorder="little")
unpackbits(k.astype("uint8"), count=-3);  unpackbits(k.astype("uint8")[None], 0, 9, "little")
apply_along_axis(lambda line: outer(line, line), 0, m);  apply_over_axes(sum, x, [0, 2])
piecewise(t, [t < 1, t > 2], [-1, lambda z: z * 2, 7])
vectorize(lambda p, q: p if p > q else q)(t, 1.5)

result_type(x, "float32", 1j);  can_cast(x, "int16");  common_type(x, k);  min_scalar_type(k[0])
isscalar(v[0]);  iscomplexobj(x);  isrealobj(x);  isfortran(m.copy().T);  shares_memory(m[0], m[1])
may_share_memory(m[:, 0], m[:, 1]);  array2string(m, precision=2);  array_repr(v);  array_str(v)
(savetxt(file := text(), t), file.getvalue());  loadtxt(text("1 2"))
(save(file := binary(), eye(2, 3).T), file.seek(0), load(file))[2]
(savez(file := binary(), eye(2), b=[1]), file.seek(0), load(file)["b"])[2]
(savez_compressed(file := binary(), eye(2), b=[1]), file.seek(0), load(file)["arr_0"])[2]
genfromtxt(text("1,,2"), delimiter=",");  frombuffer(b"ab", "uint8");  fromiter(range(3), int)
fromstring("1 2", sep=" ");  fromfile(__file__, "uint8", 4)

linalg.solve(s, m);  linalg.inv(s);  linalg.det(s);  linalg.slogdet(s)
linalg.cholesky(s, upper=True);  abs(linalg.qr(m, "r"));  linalg.qr(x).Q.shape
linalg.svd(x, False).S;  linalg.svd(m, compute_uv=False, hermitian=True);  linalg.svdvals(x)
linalg.eigh(m, "U").eigenvalues;  linalg.eigvalsh(m);  sort(linalg.eig(s).eigenvalues)
sort(abs(linalg.eigvals(m)));  linalg.matrix_power(m, 3);  linalg.norm(v);  linalg.norm(x)
linalg.norm(m, 1);  linalg.norm(x, inf, axis);  linalg.norm(x, "nuc", (2, 0), True)
linalg.vector_norm(x, axis=axis, ord=3);  linalg.matrix_norm(x);  linalg.cond(s)
linalg.cond(stack([s, s * 0]), 1);  linalg.matrix_rank(m[k]);  linalg.matrix_rank(m, 1.5)
linalg.lstsq(s[:, :2], v, 2);  linalg.lstsq(s[:, :2], v, 1);  linalg.lstsq(s[:, :2], v, 0)
linalg.pinv(s[:3]);  linalg.lstsq(s[:, :2], v);  linalg.lstsq(s[k % 2], s[k])
linalg.multi_dot([v, m, m[:, :2], m[:2]]);  linalg.tensorinv(s.reshape(2, 2, 4))
linalg.trace(x, offset=1);  linalg.tensorsolve(s.reshape(4, 2, 2), v);  linalg.matmul(m, v)
linalg.matrix_transpose(x);  linalg.outer(v, u);  linalg.diagonal(x);  linalg.cross(v[:3], v[1:])
linalg.tensordot(x, m, axes=1);  linalg.vecdot(x, v);  fft.fft(x, 6, 0);  fft.ifft(x, norm="ortho")
fft.rfft(x);  fft.irfft(x + 0j, 5);  fft.hfft(v + 0j);  fft.ihfft(v);  fft.fft2(m)
fft.ifft2(m, (3, 5));  fft.rfft2(m);  fft.irfft2(m);  fft.fftn(x, axes=(0, 2));  fft.ifftn(m)
fft.rfftn(m);  fft.irfftn(m, (3, -1), (0, 1));  fft.fftfreq(5, 0.1);  fft.rfftfreq(4)
fft.fftshift(x, axis);  fft.ifftshift(u)

ndarray((2, 3), float).shape;  ndarray([2], "int8").nbytes;  ndarray(shape=3).size
x.flat[5];  x.T.flat[k];  m.flat[1::5];  list(m[:2].T.flat);  (m.T.flat.__setitem__(s_[2:9], v), m)
(setattr(x, "flat", v[:3]), x);  (setattr(x, "real", v.real), x);  x == None;  x != None;  m.item(5)
m.item(1, 2);  m.reshape(2, 8, order="F");  m.T.flatten("K");  m.tobytes("F")
x.astype("complex128", "F", "safe");  m.dot(v);  (u.partition(2), u[2]);  u[u.argpartition(2)[2]]
k[:4].choose(m);  m.compress([0, 1], 1);  (m.put(k[:2], v), m);  k.byteswap()
m.byteswap().byteswap(True);  m.copy().flags["C_CONTIGUOUS"]
"""
CALLS = [call for line in _CALLS.splitlines() for call in line.split(";  ") if call]
if np.lib.NumpyVersion(np.__version__) >= "2.5.0":  # which has dropped these
    _DROPPED = ("row_stack(", "cross(m[:2]", "cross(m[:, :3], v[:2])", "cross(v[:2]")
    CALLS = [call for call in CALLS if not call.startswith(_DROPPED)]

_EXTRAS = {
    "METHODS": (
        *("inverted_cdf", "averaged_inverted_cdf", "closest_observation", "hazen", "weibull"),
        *("interpolated_inverted_cdf", "linear", "median_unbiased", "normal_unbiased", "lower"),
        *("higher", "midpoint", "nearest"),
    ),
    "RULES": ("auto", "fd", "doane", "scott", "stone", "rice", "sturges", "sqrt"),
    "MODES": ("full", "same", "valid"),
    "text": io.StringIO,
    "binary": io.BytesIO,
    "__file__": __file__,
}


def make_operands(dtype, is_empty=False):
    rng = np.random.default_rng(0)

    def typed(*shape):
        real = rng.normal(size=shape) * 2
        match np.dtype(dtype).kind:
            case "b":
                return real > 0
            case "u":
                return abs(real * 2).astype(dtype)
            case "c":
                return (real + 1j * rng.normal(size=shape)).astype(dtype)
        return real.astype(dtype)

    shape = (2, 0 if is_empty else 3, 4)
    data = {"x": typed(*shape), "y": typed(*shape), "m": typed(4, 4), "v": typed(4)}
    data |= {"u": typed(0 if is_empty else 7), "n": data["x"].copy(), "b": rng.random(shape) < 0.6}
    if data["n"].dtype.kind in "fc" and not is_empty:
        data["n"][0, 0] = data["n"][1, 1, 2] = np.nan
    root = rng.normal(size=(4, 4))
    data |= {"s": root @ root.T + np.eye(4), "k": np.array([3, 0, 2, 3, 1, 3])}
    return data | {"t": rng.uniform(0.2, 0.8, 7).cumsum(), "w": rng.uniform(0.5, 2, 7)}


OPERANDS = frozenset(make_operands("float64"))


def names_in(code):
    inner = (names_in(each) for each in code.co_consts if hasattr(each, "co_names"))
    return set(code.co_names).union(*inner)


def evaluate(call, namespace, operands):
    code = compile(call, call, "eval")
    members = {
        name: getattr(namespace, name) for name in names_in(code) if name in namespace.__all__
    }
    with warnings.catch_warnings(action="ignore"):
        return eval(code, members | _EXTRAS | operands)


def assert_same(got, expected, device, precision="float64"):
    """The same structure, types and values. NumPy's scalars are elements."""
    if isinstance(expected, list | tuple):
        assert isinstance(got, list if isinstance(expected, list) else tuple)
        for one, other in zip(got, expected, strict=True):
            assert_same(one, other, device, precision)
    elif isinstance(got, ix.Array):
        assert got.device == ix.Device(device)
        assert got._is_element or not isinstance(expected, np.generic)
        expected = np.asarray(expected)
        epsilon = max(np.finfo(np.result_type(each, 1.0)).eps for each in (expected, precision))
        tolerance = float(epsilon) ** 0.7 if expected.dtype.kind in "fc" else 0
        scale = abs(expected[np.isfinite(expected)]).max(initial=1) if tolerance else 0
        np.testing.assert_allclose(values(got), expected, tolerance, tolerance * scale, strict=True)
    else:
        assert not isinstance(expected, np.ndarray)
        assert got == expected
