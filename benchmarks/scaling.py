"""Shows where threads and tiles start to pay on the host.

The first table goes through the middle sizes, from 1 KB to 4 MB an operand, and gives our speed
over the better of NumPy and torch, and then over our own on one thread. The second gives the speed
of large operands over one thread's, as the threads double.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import harness
import numpy as np
import torch
from harness import MB, OURS, Call, Target

import isthmus as ix

MIDDLE_SIZES = [1024 * 4**power for power in range(7)]
LARGE_SIZE = 64 * MB
ALONE = "one thread"


@dataclass(frozen=True)
class Workload:
    """`compute` takes a namespace and two float32 matrices, and allocates its result."""

    name: str
    compute: Callable[[Any, Any, Any], Any]


def dense(xp: Any, x: Any, dtype: str = "float32") -> Any:
    if xp is torch:
        return x.to(getattr(torch, dtype), copy=True, memory_format=torch.contiguous_format)
    return xp.asarray(x, dtype=getattr(xp, dtype), order="C", copy=True)


WORKLOADS = [
    Workload("copy", lambda xp, x, y: dense(xp, x)),
    Workload("transpose", lambda xp, x, y: dense(xp, x.T)),
    Workload("cast to f16", lambda xp, x, y: dense(xp, x, "float16")),
    Workload("x + y", lambda xp, x, y: x + y),
    Workload("x + row", lambda xp, x, y: x + y[0]),
    Workload("x + y.T", lambda xp, x, y: x + y.T),
    Workload("exp(x)", lambda xp, x, y: xp.exp(x)),
    Workload("sum of all", lambda xp, x, y: x.sum()),
    Workload("sum, axis 0", lambda xp, x, y: x.sum(axis=0)),
    Workload("sum, axis 1", lambda xp, x, y: x.sum(axis=1)),
]


def contestants(workload: Workload, nbytes: int, seed: int) -> dict[str, Call]:
    """Each library's call on the very same memory, once ours has given NumPy's values."""
    side = math.isqrt(nbytes // 4)
    operands = list(np.random.default_rng(seed).random((2, side, side), np.float32))

    def call(xp: Any) -> Call:
        x, y = map(xp.asarray, operands)
        return lambda: workload.compute(xp, x, y)

    calls = {xp.__name__: call(xp) for xp in (ix, np, torch)}
    if not np.allclose(ix.to(calls[OURS](), "numpy"), calls["numpy"](), rtol=1e-4, atol=0):
        raise SystemExit(f"{workload.name}: values differ from NumPy's")
    return calls


def take_turns(
    calls: Mapping[str, tuple[int, Call]], rounds: int, budget: float
) -> dict[str, float]:
    """The best time of each call, with the number of threads that it names."""
    usual = ix.get_num_threads()
    seconds = dict.fromkeys(calls, math.inf)
    for _ in range(rounds):
        for name, (threads, call) in calls.items():
            ix.set_num_threads(threads)
            time = harness.best_seconds(call, budget=budget, sample=0.0005)
            seconds[name] = min(seconds[name], time)
    ix.set_num_threads(usual)
    return seconds


def time_middle_size(workload: Workload, nbytes: int, seed: int, rounds: int) -> dict[str, float]:
    calls = contestants(workload, nbytes, seed)
    threaded = {name: (ix.get_num_threads(), call) for name, call in calls.items()}
    # torch's workers spin for a while after its call, so it is followed by one that needs one core.
    return take_turns(threaded | {ALONE: (1, calls[OURS])}, rounds, budget=0.02)


def time_threads(workload: Workload, counts: list[int], seed: int, rounds: int) -> dict[str, float]:
    call = contestants(workload, LARGE_SIZE, seed)[OURS]
    return take_turns({str(count): (count, call) for count in counts}, rounds, budget=0.03)


def over_peer(seconds: Mapping[str, float]) -> float:
    return min(seconds["numpy"], seconds["torch"]) / seconds[OURS]


def size_name(nbytes: int) -> str:
    return f"{nbytes // MB} MB" if nbytes >= MB else f"{nbytes // 1024} KB"


def main() -> None:
    parser = harness.argument_parser(__doc__, choices=("cpu",))
    parser.add_argument("--rounds", type=int, default=5, help="more suit a machine that is shared")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    workloads = [workload for workload in WORKLOADS if re.search(args.rows, workload.name)]
    if not workloads:
        parser.error(f"no row's name matches {args.rows!r}")
    most = ix.get_num_threads()
    torch.set_num_threads(most)
    counts = sorted({min(2**power, most) for power in range(most.bit_length() + 1)})

    sizes = {
        w.name: {size_name(n): time_middle_size(w, n, args.seed, args.rounds) for n in MIDDLE_SIZES}
        for w in workloads
    }
    cells = [
        [name, *(f"{over_peer(s):.1f}, {s[ALONE] / s[OURS]:.1f}" for s in row.values())]
        for name, row in sizes.items()
    ]
    print(harness.format_table(["workload", *map(size_name, MIDDLE_SIZES)], cells), end="\n\n")

    threads = {w.name: time_threads(w, counts, args.seed, args.rounds) for w in workloads}
    cells = [
        [name, *(f"{row['1'] / time:.1f}" for time in row.values())]
        for name, row in threads.items()
    ]
    print(harness.format_table(["threads", *map(str, counts)], cells), end="\n\n")

    report = harness.Report("scaling", harness.describe_machine("cpu") | {"seed": args.seed})
    named = {f"{name}, {size}": s for name, row in sizes.items() for size, s in row.items()}
    worst = min(named, key=lambda name: over_peer(named[name]))
    report.targets = [Target(f"worst over the better peer ({worst})", over_peer(named[worst]), 0.9)]
    report.rows = [{"name": name, "sizes": sizes[name], "threads": threads[name]} for name in sizes]
    report.finish(args.json)


if __name__ == "__main__":
    main()
