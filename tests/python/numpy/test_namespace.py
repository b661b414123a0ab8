"""Every function of isthmus.numpy against NumPy's."""

import contextlib
import inspect
import itertools

import numpy as np
import pytest
from numpy_cases import CALLS, OPERANDS, assert_same, evaluate, make_operands, names_in

import isthmus as ix
import isthmus.numpy as inp
from isthmus._dispatch.call import Call
from isthmus.numpy import _host
from isthmus.numpy._arguments import UnsupportedError

TYPES = ["bool", "int8", "uint16", "int64", "float16", "float32", "float64", "complex128"]
MODULES = [(inp, np), (inp.linalg, np.linalg), (inp.fft, np.fft)]
MODULES.append((inp.lib.stride_tricks, np.lib.stride_tricks))


def strided(array, device):
    """Every other element of each axis, backwards."""
    wide = ix.zeros([2 * length for length in array.shape], dtype=array.dtype, device=device)
    view = wide[(slice(None, None, -2),) * array.ndim]
    ix.copyto(view, array)
    return view


def dense(array, device):
    return ix.asarray(array, device=device, copy=True)


def used_by(call):
    return names_in(compile(call, "", "eval"))


def compare(
    call, dtype, device, *, layout=dense, is_empty=False, axis=1, namespace=inp, run=evaluate
):
    data = {name: x for name, x in make_operands(dtype, is_empty).items() if name in used_by(call)}
    ours = {name: layout(x, device) for name, x in data.items()} | {"axis": axis}
    try:
        expected = evaluate(call, np, data | {"axis": axis})
    except (TypeError, ValueError, IndexError, ZeroDivisionError) as error:
        if dtype == "float64" and not is_empty and axis == 1:
            raise
        # We may take more than NumPy does, but a refusal is of its class.
        kinds = (TypeError, ValueError, IndexError, ZeroDivisionError)
        with contextlib.suppress(
            *(kind for kind in kinds if isinstance(error, kind)), UnsupportedError
        ):
            evaluate(call, namespace, ours)
        return
    # With operands the default device stays the host, so a temporary that goes there is an error.
    with ix.device_context("cpu" if data else device):
        try:
            got = run(call, namespace, ours)
        except UnsupportedError:
            if dtype != "complex128":
                raise
            return
    assert_same(got, expected, device, dtype)


@pytest.fixture
def only_our_code(monkeypatch):
    """On the host too, what a device would run."""
    monkeypatch.setattr(_host, "is_for_numpy", lambda arguments: False)


@pytest.mark.parametrize("call", CALLS)
def test_over_types_axes_and_layouts(call, monkeypatch):
    asked = []
    with monkeypatch.context() as patch:
        patch.setattr(_host, "is_for_numpy", asked.append)  # which says no
        compare_variants(call)
    if asked:
        compare_variants(call)  # with NumPy's loop, as the host runs it


def compare_variants(call):
    used = used_by(call)
    types = TYPES if used & set("xymvnu") else ["float64"]
    axes = [1, None, 0, -1] if "axis" in used else [1]
    variants = [{}, {"layout": strided}] + [{"is_empty": True}] * bool(used & set("xynub"))
    for dtype, axis, variant in itertools.product(types, axes, variants):
        try:
            compare(call, dtype, "cpu", axis=axis, **variant)
        except Exception as error:
            error.add_note(f"with {dtype}, axis={axis} and {variant}")
            raise


def split(table):
    return [call for line in table.splitlines() for call in line.split(";  ") if call]


def arrays_in(tree):
    if isinstance(tree, list | tuple):
        return [array for each in tree for array in arrays_in(each)]
    return [tree]


_ORDERS = """
triu(m);  tril(m);  choose(b[0] * 1, [x[0], y[0]]);  x.argmax(0);  x.argsort(0);  lexsort((x, y), 0)
einsum("ij,bkj->bik", m, x);  argpartition(x, 1, axis);  partition(x, 1, axis);  nanargmin(x, axis)
"""


@pytest.mark.parametrize("order", "CF")
def test_a_write_through_ravel_reaches_a_result_wherever_it_does_in_numpy(order):
    lost = []
    for call in [*CALLS, *split(_ORDERS)]:
        for axis in [0, 1, -1] if "axis" in used_by(call) else [1]:
            data = {name: x.copy(order) for name, x in make_operands("float64").items()}
            ours = {name: ix.asarray(x, copy=True) for name, x in data.items()}
            try:
                expected = arrays_in(evaluate(call, np, data | {"axis": axis}))
            except (ValueError, IndexError):
                continue
            got = arrays_in(evaluate(call, inp, ours | {"axis": axis}))
            lost += [
                (call, axis)
                for mine, theirs in zip(got, expected, strict=True)
                if type(theirs) is np.ndarray
                and theirs.flags.c_contiguous
                and "imag" not in call  # of reals, whose zeros nobody can write
                and not mine.flags.c_contiguous
            ]
    assert not lost


_VIEWS = """
x[..., 0].ravel();  v.ravel("k");  m.T.ravel("f");  m[asarray(1)];  m[:, asarray(1)];  m[k[0]]
x.real;  x.astype(float, copy=False);  x.reshape(-1);  x.round();  tile(x, 1);  roll(x, 0)
"""


@pytest.mark.parametrize("step", [1, 2])
def test_a_result_shares_an_operands_memory_just_where_numpys_does(step):
    def aliases(call, xp):
        operands = {}
        for name, x in make_operands("float64").items():
            operands[name] = xp.zeros((*x.shape, step), x.dtype)[..., 0]
            operands[name][...] = x
        return [
            any(np.shares_memory(np.asarray(result), np.asarray(x)) for x in operands.values())
            for result in arrays_in(evaluate(call, xp, operands | {"axis": 1}))
            if isinstance(result, np.ndarray | ix.Array) and result.ndim > 0
        ]

    calls = [call for call in [*CALLS, *split(_VIEWS)] if step == 1 or "view" not in used_by(call)]
    assert [call for call in calls if aliases(call, inp) != aliases(call, np)] == []


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("length", [1, 2, 5, 64])
@pytest.mark.parametrize("mode", ["valid", "same", "full"])
def test_a_long_signal_is_filtered_as_in_numpy(real_device, mode, length, dtype):
    rng = np.random.default_rng(length)
    signal, kernel = rng.normal(size=20_000).astype(dtype), rng.normal(size=length).astype(dtype)
    signal[[0, 9000, -1]] = np.inf, np.nan, -np.inf
    for name, pair in itertools.product(
        ["convolve", "correlate"], [(signal, kernel), (kernel, signal)]
    ):
        got = getattr(inp, name)(*(dense(x, real_device) for x in pair), mode)
        assert_same(got, getattr(np, name)(*pair, mode), real_device, dtype)


@pytest.mark.parametrize(("name", "dtype"), [("add", "f8"), ("add", "c8"), ("maximum", "i2")])
def test_reduceat_of_runs_of_any_length(real_device, name, dtype):
    rng = np.random.default_rng(0)
    x = (rng.integers(-9, 9, (2, 40_000)) + np.arange(40_000) % 97).astype(dtype)
    for starts in ([0], [39_999, 5, 5, 6], rng.permutation(300), np.sort(rng.choice(40_000, 9000))):
        for values in (x, x[0]):
            got = getattr(inp, name).reduceat(dense(values, real_device), starts, -1)
            assert_same(got, getattr(np, name).reduceat(values, starts, -1), real_device, dtype)


def test_many_points_in_no_order_are_interpolated_and_counted_as_in_numpy():
    rng = np.random.default_rng(0)
    knots, heights = np.sort(rng.normal(size=300)), rng.normal(size=300)
    knots[7] = knots[8]
    x = rng.permutation(np.concatenate([rng.normal(size=20_001) * 2, knots, [np.nan, np.inf]]))
    assert_same(inp.interp(x, knots, heights, -9), np.interp(x, knots, heights, -9), "cpu")
    for edges in (knots, knots[:2], [-np.inf, 0, 1, np.inf]):
        assert_same(inp.histogram(x, edges), np.histogram(x, edges), "cpu")
    rounded = np.where(x > 1, np.nan, x.round(1))
    assert_same(
        inp.unique(rounded, return_counts=True), np.unique(rounded, return_counts=True), "cpu"
    )


@pytest.mark.parametrize("value", [np.nan, -np.inf, complex(np.inf, np.nan), 3])
@pytest.mark.parametrize("copy", [True, False])
def test_nan_to_num_without_axes(value, copy):
    ours, numpys = ix.asarray(value), np.asarray(value)
    assert_same(inp.nan_to_num(ours, copy), np.nan_to_num(numpys, copy), "cpu")
    assert_same([ours, inp.nan_to_num(ours[()])], [numpys, np.nan_to_num(numpys[()])], "cpu")


@pytest.mark.parametrize("call", CALLS)
def test_on_each_device(device, call):
    if device.backend == "opencl" and CALLS.index(call) % 40:
        pytest.skip("OpenCL compiles kernels slowly, so it runs a sample")
    compare(call, "float64", device)


# A sample of those that read no value, and so leave a device's queue running.
NEVER_WAIT = {"einsum", "gradient", "interp", "polyval", "select", "kron", "unwrap", "corrcoef"}
NEVER_WAIT |= {"cross", "trapezoid", "sinc", "i0", "nan_to_num", "clip", "lexsort"}


def recorded(reports):
    """As `evaluate`, with all its work recorded: `explain` does that however small it is."""

    def run(text, namespace, operands):
        results = []
        reports.append(
            ix.fuse(lambda: results.append(evaluate(text, namespace, operands))).explain()
        )
        return results[0]

    return run


@pytest.mark.usefixtures("only_our_code")
@pytest.mark.parametrize("call", CALLS)
def test_under_fuse(call):
    reports = []
    compare(call, "float64", "cpu", run=recorded(reports))
    if used_by(call) & NEVER_WAIT:
        assert not reports[0].breaks


@pytest.mark.usefixtures("only_our_code")
@pytest.mark.parametrize("call", CALLS)
def test_inner_steps_report_no_floating_point_error(call):
    with np.errstate(all="raise"):
        try:
            evaluate(call, np, make_operands("float64") | {"axis": 1})
        except FloatingPointError:
            return
        compare(call, "float64", "cpu")


# NumPy does not dispatch these, or takes an Array as neither an operand nor a function.
NOT_DISPATCHED = {
    *("array", "asarray", "asanyarray", "ascontiguousarray", "asfortranarray", "asarray_chkfinite"),
    *(
        "require",
        "from_dlpack",
        "zeros",
        "full",
        "r_",
        "c_",
        "ndenumerate",
        "vectorize",
        "isscalar",
    ),
    *("as_strided", "apply_along_axis", "apply_over_axes", "piecewise", "savetxt"),
    *("ravel_multi_index", "divmod"),  # whose cases have a string or None in a tuple
}


@pytest.mark.parametrize(
    "call", [c for c in CALLS if used_by(c) & OPERANDS and not used_by(c) & NOT_DISPATCHED]
)
def test_numpys_function_finds_ours(call, monkeypatch):
    def forbidden(*args, **kwargs):
        pytest.fail("NumPy computed this")

    monkeypatch.setattr(Call, "on_views", forbidden)
    for _ in ("the first call looks it up", "the second stays in the bindings"):
        compare(call, "float64", "cpu", namespace=np)


def own_functions():
    for ours, numpys in MODULES:
        for name in ours.__all__:
            member = getattr(ours, name)
            is_shared = member is getattr(numpys, name, None) or inspect.ismodule(member)
            if not is_shared and not isinstance(member, inp.ufunc):
                yield name, member, getattr(numpys, name, None)


def test_every_public_name_has_a_case():
    """test_ufuncs.py takes every ufunc, and test_members.py the other names here."""
    used = set().union(*map(used_by, CALLS))
    lacking = {name for name, _, _ in own_functions()} - used
    assert lacking - {"row_stack"} == {"asnumpy", "flatiter", "ufunc"}
    for ours, numpys in MODULES[1:3]:
        assert set(ours.__all__) == set(numpys.__all__)
        prefix = numpys.__name__.removeprefix("numpy.")
        assert all(
            any(f"{prefix}.{name}(" in c for c in CALLS) for name in ours.__all__ if name.islower()
        )


def test_the_parameters_are_numpys():
    """We may add keywords. NumPy's arange takes other arguments than its signature says."""
    for name, ours, numpys in own_functions():
        if not inspect.isroutine(ours) or numpys is None or name in ("arange", "fromstring"):
            continue
        own, theirs = (inspect.signature(each).parameters for each in (ours, numpys))
        for place, parameter in enumerate(theirs.values()):
            if parameter.kind is parameter.KEYWORD_ONLY:
                assert parameter.name in own, name
            elif parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                assert list(own)[place] == parameter.name, name
                assert own[parameter.name].kind is parameter.kind, name


_ERRORS = """
sum(x, 3);  sum(x, (0, 0));  max(x[:0]);  argmax(x, (0, 1));  var(x, ddof=1, correction=1)
nanargmax(n[0, 0]);  concatenate([x, m]);  concatenate([]);  stack([v, u])
vstack(each for each in [v]);  split(u, 2);  vsplit(v, 2);  block([[m], m]);  block((v, v))
reshape(x, 5);  rot90(v);  rollaxis(x, 0, 5);  moveaxis(x, 0, 3);  squeeze(x, 0);  insert(v, 5, 1)
insert(v, [0, 9], 1);  delete(v, 4);  delete(v, [True]);  trim_zeros(v, "x");  take(v, [4])
take(v, t);  choose(k, [v, v]);  put(v, 4, 1);  putmask(v, b, 1);  compress(b, x);  select([x], [x])
where(b, x);  unravel_index(k, (3,));  ravel_multi_index((k, k), (2, 2));  fill_diagonal(v, 1)
diag(x);  vander(m);  ix_(m);  linspace(0, 1, -1);  geomspace(0, 1);  meshgrid(v, indexing="a")
asarray_chkfinite(n);  clip(x, 1);  i0(v * 1j);  add(v);  add(v, u);  add(v, 1, out=k[:4])
bitwise_and(v, v);  add(m, 1, out=v);  sqrt.reduce(v);  add.at(v, k);  subtract.reduce(x, (0, 1))
maximum.reduce(v[:0]);  add.accumulate(v[0]);  add.reduceat(v, [4]);  matmul.reduce(m)
quantile(x, 2);  quantile(x, 0.5, method="a");  quantile(u, 0.5, weights=w);  average(x, weights=v)
average(v, weights=v * 0);  cov(x);  cov(u, fweights=w);  histogram(n);  histogram(v, 0)
histogram(v, [1, 0]);  histogram(v, "a");  histogram(v, 2.5);  histogramdd(m, (2, 2))
bincount(k - 1);  digitize(v, [0, 2, 1]);  partition(v, 4);  sort(v, kind="a");  lexsort((v, u))
unique(x, axis=3);  dot(v, u);  cross(v, v);  einsum("i,i", v, u);  einsum("ij", v)
einsum("i->j", v);  einsum("i->ii", v);  einsum("i1", m);  einsum("i,i", v, v, dtype=int)
gradient(v[:1]);  gradient(v, t);  gradient(m, 1, 1, 1);  interp(v, t, v);  convolve(v[:0], v)
convolve(v, v, "a");  ediff1d(k, 0.5);  polyfit(t, v, 1);  polyder(v, -1);  roots(m);  packbits(v)
unpackbits(k);  piecewise(v, [v > 0], [1, 2, 3]);  linalg.inv(s * 0);  linalg.lstsq(m, u)
linalg.norm(x, 1);  linalg.norm(v, "fro");  linalg.eigh(m, "a");  linalg.cond(v)
linalg.multi_dot([m]);  fft.fft(v, 0);  fft.fftfreq(2.5)
lib.stride_tricks.sliding_window_view(v, 5);  v.flat[4];  v.astype(int, casting="safe")
setattr(v, "imag", 1);  v.item(4);  v.flags["a"]
"""


@pytest.mark.usefixtures("only_our_code")
@pytest.mark.parametrize("call", split(_ERRORS))
def test_bad_arguments_raise_numpys_class(call):
    data = make_operands("float64")
    ours = {name: ix.asarray(x, copy=True) for name, x in data.items()}
    with pytest.raises(Exception) as numpys:  # noqa: PT011
        evaluate(call, np, data)
    public = next(
        kind for kind in numpys.type.__mro__ if "._" not in f"{kind.__module__}.{kind.__name__}"
    )
    with pytest.raises(public):
        evaluate(call, inp, ours)
    assert_same([ours[name] for name in "vmk"], [data[name] for name in "vmk"], "cpu")
