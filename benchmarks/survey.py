"""Looks for slow spots: each function and type beside NumPy or CuPy, and torch, worst first.

Each call allocates its result. `--side` sets the square operands' size. On the host the default's
fit in the caches, where arithmetic shows that memory would hide. `--side 4` shows the fixed costs.
"""

from __future__ import annotations

import importlib
import math
import re
import statistics
import time
import warnings
from collections.abc import Iterator
from functools import cache
from typing import Any

import harness
import numpy as np
import torch
from harness import OURS, Call, Target
from survey_cases import NUMPYS, STANDARD

import isthmus as ix
import isthmus.numpy

PEERS = {"cpu": "numpy", "cuda": "cupy"}
TOLERANCES = {"float16": 1e-2, "float32": 1e-3, "complex64": 1e-3}


@cache
def make_operands(dtype: str, side: int, seed: int, device: str) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    kind = np.dtype(dtype).kind
    if kind in "iu":
        x, y = rng.integers(1, 100, (side, side)), rng.integers(1, 8, (side, side))
    else:
        x, y, z = rng.uniform(0.1, 0.9, (3, side, side))
        x, y = (x + 1j * z, y - 1j * z) if kind == "c" else (x, y)
    place = importlib.import_module(PEERS[device]).asarray
    x, y = place(x.astype(dtype)), place(y.astype(dtype))
    return {
        **{"x": x, "y": y, "v": x.ravel(), "w": y.ravel()},
        "mask": place(rng.random((side, side)) < 0.5),
        "indices": place(rng.permutation(side)),
        "codes": place(rng.integers(side, size=side * side)),
    }


def bind(xp: Any, expression: str, operands: dict[str, Any]) -> Call:
    names = {name: xp.from_dlpack(operand) for name, operand in operands.items()}
    call: Call = eval(f"lambda: {expression}", names | {"xp": xp})
    return call


def is_close(got: Any, expected: Any, dtype: str, device: str) -> bool:
    if isinstance(expected, tuple | list):
        return all(is_close(*pair, dtype, device) for pair in zip(got, expected, strict=True))
    xp = importlib.import_module(PEERS[device])
    got = ix.to(got, xp.__name__, device=device)
    expected = ix.to(
        expected, xp.__name__, device=device, dtype=got.dtype if dtype == "float16" else None
    )
    tolerance = TOLERANCES.get(dtype, 1e-9)
    return got.shape == expected.shape and bool(
        xp.allclose(got, expected, rtol=tolerance, atol=tolerance, equal_nan=True)
    )


def check_values(expression: str, operands: dict[str, Any], got: Any) -> None:
    """Against NumPy, which sums float16 too roughly, so that it has a second try in float32."""
    dtype = operands["x"].dtype.name
    if "unique_values" in expression:
        expression = f"xp.sort({expression})"
    elif "argsort" in expression:
        expression = expression.replace("(x)", "(x, stable=True)")
    tries = [ix.tree_to(operands, "numpy", device="cpu")]
    if dtype == "float16":
        tries.append(tries[0] | {name: tries[0][name].astype("float32") for name in "xy"})
    if not any(is_close(got, bind(np, expression, names)(), dtype, "cpu") for names in tries):
        raise SystemExit(f"{expression}, {dtype}: values differ from NumPy's")


def contestants(
    ours: Any, expression: str, operands: dict[str, Any], device: str
) -> dict[str, Call]:
    """Each library's call on the very same memory. A peer sits out where it lacks the spelling."""
    calls = {OURS: bind(ours, expression, operands)}
    got, is_confirmed = calls[OURS](), False
    for peer in (PEERS[device], "torch"):
        call = bind(importlib.import_module(peer), expression, operands)
        try:
            agrees = is_close(got, call(), operands["x"].dtype.name, device)
        except (AttributeError, RuntimeError, TypeError, ValueError):
            continue
        is_confirmed |= agrees
        if agrees or peer != "torch":  # whose function of that name may be another
            calls[peer] = call
    if not is_confirmed:
        check_values(expression, operands, got)
    return calls


def measure(calls: dict[str, Call], device: str) -> dict[str, float]:
    wait = harness.synchronizer(device)
    seconds = dict.fromkeys(calls, math.inf)
    for turn in range(6 if device == "cpu" else 2):
        # A peer's idle threads spin for a while, so a row that looks slow gets more turns for all.
        if turn >= 1 + (device == "cpu") and seconds[OURS] * 0.9 < min(seconds.values()):
            break
        time.sleep(0.15 * (turn >= 2))
        for name, call in calls.items():
            budget = 0.012 if name == OURS and device == "cpu" else 0.004
            sample = 2e-4 if device == "cpu" else 1e-3
            best = harness.best_seconds(call, synchronize=wait, budget=budget, sample=sample)
            seconds[name] = min(seconds[name], best)
    return seconds


def cases(pattern: str) -> Iterator[tuple[str, Any, str, str]]:
    """A row's name, our namespace, the expression and the type."""
    for ours, prefix, table in ((ix, "", STANDARD), (isthmus.numpy, "np.", NUMPYS)):
        for dtypes, expressions in table.items():
            for dtype in dtypes.split():
                for expression in expressions:
                    name = f"{expression.replace('xp.', prefix)}, {dtype}"
                    if re.search(pattern, name):
                        yield name, ours, expression, dtype


def survey(pattern: str, side: int, seed: int, device: str) -> Iterator[dict[str, Any]]:
    for name, ours, expression, dtype in cases(pattern):
        with ix.device_context(device):
            calls = contestants(ours, expression, make_operands(dtype, side, seed, device), device)
            seconds = measure(calls, device)
        if peers := [best for library, best in seconds.items() if library != OURS]:
            yield {"name": name, "seconds": seconds, "speedup": min(peers) / seconds[OURS]}


def main() -> None:
    parser = harness.argument_parser(__doc__)
    parser.add_argument("--side", type=int, help="of the operands: 512, or on a GPU 4096")
    parser.add_argument("--show", type=int, default=40, metavar="N", help="print the N worst rows")
    args = parser.parse_args()
    if args.side is None:
        args.side = 512 if args.device == "cpu" else 4096
    if args.side < 2:
        parser.error(f"--side must be at least 2, not {args.side}")
    torch.set_num_threads(ix.get_num_threads())
    warnings.simplefilter("ignore")  # of overflow
    rows = list(survey(args.rows, args.side, args.seed, args.device))
    rows.sort(key=lambda row: row["speedup"])
    if not rows:
        parser.error(f"no row's name matches {args.rows!r}")

    libraries = [OURS, PEERS[args.device], "torch"]
    cells = [
        [
            row["name"],
            *(f"{row['seconds'].get(name, math.nan) * 1e6:.2f}" for name in libraries),
            f"{row['speedup']:.2f}x",
        ]
        for row in rows[: args.show]
    ]
    header = ["workload", *(f"{name}, us" for name in libraries), "vs better peer"]
    print(harness.format_table(header, cells), end="\n\n")
    speedups = [row["speedup"] for row in rows]
    facts = {
        "seed": args.seed,
        "side": args.side,
        "rows": len(rows),
        "rows under 0.8x": sum(speedup < 0.8 for speedup in speedups),
        "geometric mean": round(statistics.geometric_mean(speedups), 2),
    }
    report = harness.Report("survey", harness.describe_machine(args.device) | facts, list(rows))
    report.targets = [Target(f"worst over the better peer ({rows[0]['name']})", speedups[0], 0.8)]
    report.finish(args.json)


if __name__ == "__main__":
    main()
