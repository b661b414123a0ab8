"""`numpy.linalg`. A matrix is the last two axes, and the rest are a stack."""

from __future__ import annotations

import functools
import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.linalg import LinAlgError

from isthmus import _core
from isthmus import linalg as standard
from isthmus._core import Array, matrix_transpose, svdvals, tensordot, vecdot
from isthmus._functions.inspection import finfo
from isthmus._runtime.errstate import unchecked
from isthmus.linalg import cross, matrix_norm, outer, trace, vector_norm
from isthmus.linalg._arguments import matrices
from isthmus.linalg._factorizations import EigResult
from isthmus.numpy import _creation
from isthmus.numpy._arguments import (
    ABSENT,
    UnsupportedError,
    as_array,
    axis_tuple,
    cast,
    check_choice,
    inexact,
    stored,
    together,
)
from isthmus.numpy._host import numpys_on_host

if TYPE_CHECKING:
    from isthmus._core import ArrayLike, Axes

__all__ = [
    "LinAlgError", "cholesky", "cond", "cross", "det", "diagonal", "eig", "eigh", "eigvals",
    "eigvalsh", "inv", "lstsq", "matmul", "matrix_norm", "matrix_power", "matrix_rank",
    "matrix_transpose", "multi_dot", "norm", "outer", "pinv", "qr", "slogdet", "solve", "svd",
    "svdvals", "tensordot", "tensorinv", "tensorsolve", "trace", "vecdot", "vector_norm",
]  # fmt: skip


def matmul(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """x1 @ x2."""
    return _core.matmul(x1, x2)


def diagonal(x: ArrayLike, /, *, offset: int = 0) -> Array:
    """A read-only view of a diagonal of each matrix."""
    return _creation.diagonal(x, offset, -2, -1)


def solve(a: ArrayLike, b: ArrayLike) -> Array:
    """The x for which a @ x is b, which is one vector or a stack of matrices."""
    return _core.solve(a, b)


def inv(a: ArrayLike) -> Array:
    """The inverse."""
    return _core.inv(a)


def cholesky(a: ArrayLike, /, *, upper: bool = False) -> Array:
    """The triangular factor of a Hermitian, positive definite matrix."""
    return _core.cholesky(a, upper=upper)


def det(a: ArrayLike) -> Array:
    """The determinant."""
    return _core.det(a)


def slogdet(a: ArrayLike) -> Any:
    """The determinant's sign, and the logarithm of its magnitude."""
    return _core.slogdet(a)


def qr(a: ArrayLike, mode: Any = "reduced") -> Any:
    """Q with orthonormal columns and an upper triangular R; for the mode "r", R alone."""
    if mode in ("raw", "economic", "e", "full", "f"):
        raise UnsupportedError(f"qr has no mode {mode!r}: use 'reduced', 'complete' or 'r'.")
    return _core.qr(a).R if mode == "r" else _core.qr(a, mode=mode)


def svd(
    a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """U, the singular values S, descending, and Vh; without `compute_uv`, S alone."""
    x = _from_lower(a) if hermitian else a
    return _core.svd(x, full_matrices=full_matrices) if compute_uv else svdvals(x)


def _from_lower(a: ArrayLike) -> Array:
    """The Hermitian matrix that has this lower triangle."""
    x = matrices(a, "a Hermitian factorization")
    below = _core.tril(x, k=-1)
    return below + _core.triu(_core.tril(x.real)) + below.mT.conj()


def _as_lower(a: ArrayLike, triangle: str) -> ArrayLike:
    check_choice("UPLO", triangle.upper(), ("L", "U"))
    return a if triangle.upper() == "L" else matrices(a, "eigh").mT.conj()


def eigh(a: ArrayLike, UPLO: str = "L") -> Any:
    """A Hermitian matrix's eigenvalues, ascending, and eigenvectors, from one triangle."""
    return _core.eigh(_as_lower(a, UPLO))


def eigvalsh(a: ArrayLike, UPLO: str = "L") -> Array:
    """The eigenvalues of `eigh` alone."""
    return _core.eigvalsh(_as_lower(a, UPLO))


def _gives_reals(values: Array, x: Array) -> bool:
    is_older = np.lib.NumpyVersion(np.__version__) < "2.5.0"
    return is_older and x.dtype.kind != "c" and not _core.any(values.imag)


def eig(a: ArrayLike) -> EigResult:
    """The eigenvalues and unit eigenvectors, which are complex.

    Beside a NumPy older than 2.5 they are real, as its are, if the matrix and all the values are.
    """
    x = as_array(a)
    found = _core.eig(x)
    return EigResult(*(each.real for each in found)) if _gives_reals(found[0], x) else found


def eigvals(a: ArrayLike) -> Array:
    """The eigenvalues of `eig` alone."""
    x = as_array(a)
    values = _core.eigvals(x)
    return values.real if _gives_reals(values, x) else values


def matrix_power(a: ArrayLike, n: int) -> Array:
    """The product of n copies of each matrix, or for a negative n of its inverse."""
    return standard.matrix_power(a, n)


def norm(x: ArrayLike, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Array:
    """A vector's norm along one axis, or a matrix's along two. By default, that of all elements."""
    a = x if type(x) is Array else as_array(x)
    if ord is None and axis is None:
        if a.ndim == 1 and not keepdims and a.dtype.char in "fd":
            return _core.sqrt(a @ a)
        return _core.vector_norm(a, keepdims=keepdims)
    if axis is not None and not isinstance(axis, tuple):
        axis = operator.index(axis)  # type: ignore[arg-type]
    axes = axis_tuple(axis, a.ndim)
    if len(axes) == 1:
        return vector_norm(a, axis=axes, keepdims=keepdims, ord=2 if ord is None else ord)
    if len(axes) != 2:
        raise ValueError(f"a norm takes one axis or two, not {len(axes)}.")
    order: Any = "fro" if ord == "f" else ord
    norms = matrix_norm(_core.moveaxis(a, axes, (-2, -1)), keepdims=keepdims, ord=order)
    return _core.moveaxis(norms, (-2, -1), axes) if keepdims else norms


def cond(x: ArrayLike, p: Any = None) -> Array:
    """The condition number: the norm of order p of a matrix, times that of its inverse."""
    a = inexact(matrices(x, "cond"))
    if 0 in a.shape[-2:]:
        raise LinAlgError("cond is not defined on empty arrays.")
    if p in (None, 2, -2):
        values = svdvals(a)
        ends = (values[..., 0], values[..., -1])
        result = unchecked(_core.divide, *(ends[::-1] if p == -2 else ends))
    else:
        # A singular matrix has no inverse to ask for, so the identity stands in for it.
        is_singular = ~_core.isfinite(_core.slogdet(a).logabsdet)
        identity = _core.eye(a.shape[-1], dtype=a.dtype, device=a.device)
        inverse = _core.inv(_core.where(is_singular[..., None, None], identity, a))
        result = _core.where(
            is_singular, math.nan, norm(a, p, (-2, -1)) * norm(inverse, p, (-2, -1))
        )
    is_infinite = _core.isnan(result) & ~_core.any(_core.isnan(a), axis=(-2, -1))
    return _core.where(is_infinite, math.inf, result)


def matrix_rank(
    A: ArrayLike, tol: ArrayLike = None, hermitian: bool = False, *, rtol: ArrayLike = None
) -> Any:
    """The number of singular values above `tol`, or above `rtol` times the largest."""
    if tol is not None and rtol is not None:
        raise ValueError("give tol or rtol, and not both.")
    x = as_array(A)
    if x.ndim < 2:
        return int(_core.any(x))
    x = _from_lower(x) if hermitian else x
    if tol is None:
        return standard.matrix_rank(x, rtol=rtol)
    values, bound = together(svdvals(x), tol)
    return _core.count_nonzero(values > bound[..., None], axis=-1)


def pinv(
    a: ArrayLike,
    rcond: ArrayLike = None,
    hermitian: bool = False,
    *,
    rtol: ArrayLike | None = ABSENT,
) -> Array:
    """The pseudo-inverse, from the singular values above a share of the largest."""
    if rcond is not None and rtol is not ABSENT:
        raise ValueError("give rcond or rtol, and not both.")
    share = rtol if rtol is not ABSENT else 1e-15 if rcond is None else rcond
    return standard.pinv(_from_lower(a) if hermitian else a, rtol=share)


@numpys_on_host("linalg.lstsq", np.linalg.lstsq)
def _lstsq(a: Array, b: Array, rcond: float) -> tuple[Array, Array, Array, Array]:
    u, values, vh = _core.svd(a, full_matrices=False)
    is_kept = values > rcond * values[:1]
    weights = 1 / _core.where(is_kept, values, math.inf)
    solution = vh.T.conj() @ (weights[:, None] * (u.T.conj() @ b))
    rank = _core.sum(is_kept, dtype="int32")
    residuals = _core.sum(abs(b - a @ solution) ** 2, axis=0)
    is_overdetermined = a.shape[0] > a.shape[1] and rank == a.shape[1]
    return solution, residuals if is_overdetermined else residuals[:0], rank, values


def lstsq(
    a: ArrayLike, b: ArrayLike, rcond: float | None = None
) -> tuple[Array, Array, Array, Array]:
    """The least x with the least squared error in a @ x = b; those errors; a's rank and its S."""
    x, y = map(inexact, together(a, b))
    if x.ndim != 2 or y.ndim not in (1, 2) or len(x) != len(y):
        raise LinAlgError(f"lstsq cannot take the incompatible dimensions {x.shape} and {y.shape}.")
    dtype = _core.result_type(x, y, "float32")
    eps = finfo("float64").eps
    share = eps * max(x.shape) if rcond is None else float(rcond)
    # As in LAPACK. polyfit asks for more than 1 from 2**23 points of float32 on.
    share = share if 0 < share < 1 else eps / 2
    # As in NumPy, the work is done in double precision.
    wide = _core.result_type(dtype, "float64")
    solution, residuals, rank, values = _lstsq(
        cast(x, wide), cast(y if y.ndim == 2 else y[:, None], wide), share
    )
    real = finfo(dtype).dtype
    solution = cast(solution if y.ndim == 2 else solution[:, 0], dtype)
    return solution, cast(residuals, real), rank, cast(values, real)


def multi_dot(arrays: ArrayLike, *, out: ArrayLike = None) -> Array:
    """The product of matrices, in the cheapest order. The first and the last may be vectors."""
    factors = together(*arrays)
    if len(factors) < 2:
        raise ValueError(f"multi_dot takes at least two arrays, not {len(factors)}.")
    if any(x.ndim != 2 for x in factors[1:-1]) or not {factors[0].ndim, factors[-1].ndim} <= {1, 2}:
        raise LinAlgError("multi_dot takes matrices, and vectors only at either end.")
    sides = [factors[0].shape[0] if factors[0].ndim == 2 else 1, *map(len, factors[1:])]
    sides.append(factors[-1].shape[1] if factors[-1].ndim == 2 else 1)

    @functools.cache
    def best(first: int, end: int) -> tuple[int, int]:
        """The cost of the factors from `first` up to `end`, and where to split them."""
        splits = (
            (best(first, i)[0] + best(i, end)[0] + sides[first] * sides[i] * sides[end], i)
            for i in range(first + 1, end)
        )
        return min(splits, default=(0, first))

    def product(first: int, end: int) -> Array:
        middle = best(first, end)[1]
        return factors[first] if end == first + 1 else product(first, middle) @ product(middle, end)

    return stored(product(0, len(factors)), out)


def tensorinv(a: ArrayLike, ind: int = 2) -> Array:
    """The inverse under `tensordot` over `ind` axes."""
    x = as_array(a)
    if ind <= 0:
        raise ValueError(f"ind must be positive, not {ind}.")
    return _core.inv(x.reshape(math.prod(x.shape[ind:]), -1)).reshape(x.shape[ind:] + x.shape[:ind])


def tensorsolve(a: ArrayLike, b: ArrayLike, axes: Any = None) -> Array:
    """The x for which `tensordot(a, x, x.ndim)` is b. `axes` are moved last in a first."""
    x, y = together(a, b)
    if axes is not None:
        x = _core.moveaxis(x, axes, range(-len(axes), 0))
    shape = x.shape[y.ndim :]
    side = math.prod(shape)
    if x.size != side * side:
        raise LinAlgError(f"shape {x.shape} is no square system for shape {y.shape}.")
    return _core.solve(x.reshape(side, side), y.reshape(-1)).reshape(shape)
