"""Times fused functions beside eager libraries and beside their compilers.

Each call allocates its result. Speeds are fractions of the ceiling, the best plain large copy of
the same run, and count each argument and the result once. Eager libraries use their own softmax and
layer norm where they have one.

On the host a second table has the rows of fusion_cases.py, beside Numba and torch.compile. Ours are
timed once their loops are compiled.
"""

from __future__ import annotations

import argparse
import importlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import harness
import numpy as np
import torch
from harness import OURS, Call, Ceiling, Target

import isthmus as ix

if TYPE_CHECKING:
    from fusion_cases import Case

ON_ARRAYS = "on Arrays"  # ours too, where the others have tensors
EAGER = ("numpy", "cupy", "torch")


def long_expression(xp: Any, x: Any, y: Any) -> Any:
    return xp.sqrt(x * x + y * y) * 0.5 + xp.tanh(x)


def softmax(xp: Any, x: Any) -> Any:
    largest = torch.amax if xp is torch else xp.max
    e = xp.exp(x - largest(x, axis=-1, keepdims=True))
    return e / xp.sum(e, axis=-1, keepdims=True)


def layer_norm(xp: Any, x: Any, weight: Any, bias: Any) -> Any:
    centred = x - xp.mean(x, axis=-1, keepdims=True)
    variance = xp.mean(centred * centred, axis=-1, keepdims=True)
    return centred * (1 / xp.sqrt(variance + 1e-5)) * weight + bias


def neighbours(u: Any) -> tuple[Any, ...]:
    return u[1:-1, 1:-1], u[:-2, 1:-1], u[2:, 1:-1], u[1:-1, :-2], u[1:-1, 2:]


def average(a: Any, b: Any, c: Any, d: Any, e: Any) -> Any:
    return 0.2 * (a + b + c + d + e)


def stencil(xp: Any, u: Any) -> Any:
    return average(*neighbours(u))


def photos(xp: Any, pixels: Any, mean: Any, deviation: Any) -> Any:
    if xp is torch:
        scaled = (pixels.permute(0, 3, 1, 2) - mean) / deviation
        return scaled.to(torch.float16, memory_format=torch.contiguous_format)
    scaled = (pixels.transpose(0, 3, 1, 2) - mean) / deviation
    return scaled.astype(xp.float16, **({"order": "C"} if xp.__name__ in EAGER else {}))


def by_numexpr(formula: str, *arrays: Any) -> Any:
    numexpr = importlib.import_module("numexpr")
    numbers = {"half": np.float32(0.5), "fifth": np.float32(0.2)}
    return numexpr.evaluate(formula, dict(zip("abcde", arrays, strict=False)) | numbers)


def softmax_by_numexpr(x: Any) -> Any:
    e = by_numexpr("exp(a - b)", x, x.max(-1, keepdims=True))
    return by_numexpr("a / b", e, e.sum(-1, keepdims=True))


def layer_norm_by_numexpr(x: Any, weight: Any, bias: Any) -> Any:
    mean = x.mean(-1, keepdims=True)
    scale = 1 / np.sqrt(by_numexpr("(a - b)**2", x, mean).mean(-1, keepdims=True) + 1e-5)
    return by_numexpr("(a - b) * c * d + e", x, mean, scale, weight, bias)


def photos_by_numexpr(pixels: Any, mean: Any, deviation: Any) -> Any:
    scaled = by_numexpr("(a - b) / c", pixels.transpose(0, 3, 1, 2), mean, deviation)
    return scaled.astype(np.float16, order="C")


@dataclass(frozen=True)
class Workload:
    """`compute` takes a namespace, then the operands that `reads` names."""

    name: str
    reads: str
    compute: Callable[..., Any]
    by_numexpr: Callable[..., Any]
    by_torch: Callable[..., Any] | None = None


WORKLOADS = [
    Workload(
        "long expression",
        "x y",
        long_expression,
        partial(by_numexpr, "sqrt(a*a + b*b) * half + tanh(a)"),
    ),
    Workload("softmax", "x", softmax, softmax_by_numexpr, partial(torch.softmax, dim=-1)),
    Workload(
        "layer norm",
        "x weight bias",
        layer_norm,
        layer_norm_by_numexpr,
        lambda x, weight, bias: torch.layer_norm(x, weight.shape, weight, bias),
    ),
    Workload(
        "five-point stencil",
        "x",
        stencil,
        lambda u: by_numexpr("fifth * (a + b + c + d + e)", *neighbours(u)),
    ),
    Workload("photo normalisation", "pixels mean deviation", photos, photos_by_numexpr),
]


@dataclass
class Result:
    name: str
    nbytes: int
    seconds: dict[str, float] = field(default_factory=dict)

    def speedup(self, *, eager: bool) -> float:
        """Over the best peer of that kind."""
        peers = [
            t
            for name, t in self.seconds.items()
            if name not in (OURS, ON_ARRAYS) and (name in EAGER) == eager
        ]
        return min(peers, default=float("nan")) / self.seconds[OURS]


def make_operands(device: str, seed: int, columns: int | None) -> dict[str, torch.Tensor]:
    side, batch = (8192, 512) if device == "cuda" else (4096, 128)
    columns = columns or side
    rng = np.random.default_rng(seed)
    arrays = {
        "x": rng.random((side * side // columns, columns), np.float32),
        "y": rng.random((side * side // columns, columns), np.float32),
        "weight": rng.random(columns, np.float32),
        "bias": rng.random(columns, np.float32),
        "pixels": rng.integers(0, 256, (batch, 224, 224, 3), np.uint8),
        "mean": np.float32([124, 116, 104]).reshape(3, 1, 1),
        "deviation": np.float32([58, 57, 57]).reshape(3, 1, 1),
    }
    return {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}


def compiled_peers(
    workload: Workload, tensors: list[torch.Tensor], views: list[Any], device: str
) -> Iterator[tuple[str, Call]]:
    jax = importlib.import_module("jax")
    compute = workload.compute
    yield "torch.compile", partial(torch.compile(lambda *x: compute(torch, *x)), *tensors)
    jitted = jax.jit(partial(compute, jax.numpy))
    arrays = [ix.to(tensor, "jax") for tensor in tensors]
    if device == "cpu":
        yield "jax.jit", lambda: jitted(*arrays).block_until_ready()
        yield "numexpr", partial(workload.by_numexpr, *views)
        return
    yield "jax.jit", partial(jitted, *arrays)
    cupy = importlib.import_module("cupy")

    def traced(*x: Any) -> Any:
        return compute(cupy, *x)

    function, operands = (average, neighbours(*views)) if compute is stencil else (traced, views)
    fused = partial(cupy.fuse(function), *operands)
    try:
        fused()
    except Exception as error:
        print(f"cupy.fuse cannot run {workload.name}: {error!r:.80}")
    else:
        yield "cupy.fuse", fused


def warm_up(call: Call, device: str) -> None:
    """Calls it until the host has compiled what it finds hot."""
    deadline = time.perf_counter() + 0.3
    while device == "cpu" and time.perf_counter() < deadline:
        call()
    ix._core._wait_for_compiler()


def measure(
    workload: Workload, operands: dict[str, torch.Tensor], device: str, eager: bool
) -> Result:
    tensors = [operands[name] for name in workload.reads.split()]
    peer: Any = importlib.import_module("cupy" if device == "cuda" else "numpy")
    views = [peer.from_dlpack(tensor) for tensor in tensors]
    fused = ix.fuse(partial(workload.compute, ix))
    calls: dict[str, Call] = {
        OURS: partial(fused, *tensors),
        ON_ARRAYS: partial(fused, *map(ix.asarray, tensors)),
        peer.__name__: partial(workload.compute, peer, *views),
        "torch": partial(workload.by_torch or partial(workload.compute, torch), *tensors),
    }
    if not eager:
        calls |= compiled_peers(workload, tensors, views, device)

    got = fused(*tensors)
    torch.testing.assert_close(got, calls["torch"](), rtol=1e-3, atol=1e-5, check_stride=True)
    result = Result(workload.name, sum(x.nbytes for x in [*tensors, got]))
    del got

    warm_up(calls[OURS], device)
    for name, call in calls.items():
        wait = harness.synchronizer(device)
        if name == "jax.jit" and device == "cuda":
            call, wait = harness.awaited(call)
        result.seconds[name] = harness.best_seconds(call, synchronize=wait, budget=0.1)
    return result


def measure_case(case: Case, seed: int) -> dict[str, float]:
    arguments, by_peer = case.make(np.random.default_rng(seed))
    arrays = [ix.asarray(x) if isinstance(x, np.ndarray) else x for x in arguments]
    calls: dict[str, Call] = {
        OURS: partial(ix.fuse(case.function), *arrays),
        case.peer: by_peer,
        "unfused": partial(case.function, *arrays),
    }
    warm_up(calls[OURS], "cpu")
    got, expected = (np.asarray(calls[name]()) for name in (OURS, case.peer))
    np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5, strict=True)
    del got, expected
    return harness.best_in_turns(calls, lambda: None, rounds=3, budget=0.06)


def compare_with_compilers(rows: str, seed: int, report: harness.Report) -> None:
    import numba  # a GPU's machine needs none
    from fusion_cases import cases

    numba.set_num_threads(min(ix.get_num_threads(), numba.get_num_threads()))
    torch.set_num_threads(ix.get_num_threads())
    table, over_numba = [], []
    for case in cases():
        if not re.search(rows, case.name):
            continue
        seconds = measure_case(case, seed)
        over_peer, over_unfused = (seconds[name] / seconds[OURS] for name in (case.peer, "unfused"))
        over_numba += [over_peer] * (case.peer == "numba")
        figures = [f"{seconds[OURS] * 1e3:.3f}", case.peer, f"{over_peer:.2f}x"]
        table.append([case.name, *figures, f"{over_unfused:.1f}x"])
        report.rows.append({"name": case.name, "seconds": seconds})
        report.targets.append(Target(f"{case.name}, over {case.peer}", over_peer, case.bound))
    if table:
        header = ["workload", "ms", "peer", "vs peer", "vs unfused"]
        print(harness.format_table(header, table), end="\n\n")
    if over_numba:
        mean = statistics.geometric_mean(over_numba)
        report.targets.append(Target("geometric mean over numba", mean, 1.2))


def time_narrow_stencils(device: str, ceiling: float) -> Iterator[Target]:
    def laplacian(u: Any) -> Any:
        centre, *others = neighbours(u)
        return others[0] + others[1] + others[2] + others[3] - 4 * centre

    for dtype in ("float16", "bfloat16", "uint8"):
        u = torch.randint(50, (16384, 16384), dtype=torch.uint8, device=device)
        call = partial(ix.fuse(laplacian), ix.astype(u, dtype))
        seconds = harness.best_seconds(call, synchronize=harness.synchronizer(device), budget=0.1)
        share = 2 * call().nbytes / seconds / ceiling
        yield Target(f"five-point stencil of {dtype}, over the ceiling", share, 0.7)


def first_result(contestant: str, device: str) -> float:
    """In a new process with empty caches, from the decorator on."""
    with tempfile.TemporaryDirectory() as empty:
        caches = ("ISTHMUS_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")
        command = [sys.executable, __file__, "--device", device, "--first", contestant]
        environment = os.environ | dict.fromkeys(caches, empty) | {"CUDA_CACHE_DISABLE": "1"}
        return float(subprocess.check_output(command, env=environment))


def time_first_result(contestant: str, device: str) -> float:
    x = torch.rand(1024, 1024, device=device)
    harness.synchronizer(device)()
    decorator, xp = (ix.fuse, ix) if contestant == OURS else (torch.compile, torch)
    start = time.perf_counter()
    decorator(lambda x, y: long_expression(xp, x, y))(x, x)
    harness.synchronizer(device)()
    return time.perf_counter() - start


def time_small_calls() -> Iterator[Target]:
    """A warm call of seven operations, beside the same function undecorated."""

    def seven(x: Any, y: Any) -> Any:
        return ((x * y + x) * 2.0 - y) / (x + 1.5) + y

    cases = [("8 elements of NumPy's", np.ones, 8, 0.8), ("64 KB of ours", ix.ones, 8192, 0.9)]
    for name, make, size, bound in cases:
        x, y = make(size), make(size)
        calls: dict[str, Call] = {
            OURS: partial(ix.fuse(seven), x, y),
            "plain": partial(seven, x, y),
        }
        warm_up(calls[OURS], "cpu")
        seconds = harness.best_in_turns(calls, lambda: None, rounds=5, budget=0.05)
        yield Target(f"{name}, over the plain function", seconds["plain"] / seconds[OURS], bound)


def format_results(results: Sequence[Result], ceiling: float) -> str:
    names = list(dict.fromkeys(name for result in results for name in result.seconds))
    rows = [
        [
            r.name,
            f"{r.seconds[OURS] * 1e3:.3f}",
            *(f"{r.nbytes / r.seconds[n] / ceiling:.2f}" if n in r.seconds else "" for n in names),
            f"{r.speedup(eager=True):.1f}x",
            f"{r.speedup(eager=False):.2f}x",
        ]
        for r in results
    ]
    return harness.format_table(["workload", "ms", *names, "vs eager", "vs compiled"], rows)


def judge(results: Sequence[Result], ceiling: float, device: str) -> Iterator[Target]:
    for r in results:
        if device == "cuda":
            yield Target(f"{r.name}, over the ceiling", r.nbytes / r.seconds[OURS] / ceiling, 0.8)
        else:
            yield Target(f"{r.name}, over the better eager peer", r.speedup(eager=True), 5)
        if len(r.seconds) > len(EAGER) + 1:
            yield Target(f"{r.name}, over the best compiled peer", r.speedup(eager=False), 0.95)


def compare_with_libraries(
    workloads: Sequence[Workload], args: argparse.Namespace, report: harness.Report
) -> None:
    device = args.device
    plain = Ceiling(device)
    operands = make_operands(device, args.seed, args.columns)
    results = []
    for workload in workloads:
        plain.sample()
        results.append(measure(workload, operands, device, args.eager))
    print(format_results(results, plain.best), end="\n\n")

    report.facts["ceiling GB/s"] = round(plain.best / 1e9, 1)
    report.rows += [vars(result) for result in results]
    report.targets += judge(results, plain.best, device)
    if device == "cpu":
        report.targets += time_small_calls()
    else:
        report.targets += time_narrow_stencils(device, plain.best)
    if not args.eager:
        ours, theirs = (first_result(name, device) for name in (OURS, "torch.compile"))
        report.facts["seconds to a first result"] = f"{ours:.3f}, torch.compile {theirs:.1f}"
        report.targets.append(Target("first result, sooner than torch.compile", theirs / ours, 10))


def main() -> None:
    parser = harness.argument_parser(__doc__)
    parser.add_argument("--columns", type=int, help="of x and y, which keep their size")
    parser.add_argument("--eager", action="store_true", help="leave the peers' compilers out")
    parser.add_argument("--first", help="print only this contestant's seconds to a first result")
    args = parser.parse_args()
    device = args.device
    if args.first:
        return print(time_first_result(args.first, device))
    workloads = [workload for workload in WORKLOADS if re.search(args.rows, workload.name)]
    report = harness.Report("fusion", harness.describe_machine(device) | {"seed": args.seed})
    if workloads:
        compare_with_libraries(workloads, args, report)
    if device == "cpu" and not args.eager:
        compare_with_compilers(args.rows, args.seed, report)
    if not report.rows:
        parser.error(f"no row's name matches {args.rows!r}")
    report.finish(args.json)


if __name__ == "__main__":
    main()
