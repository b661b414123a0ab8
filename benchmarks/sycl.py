"""Times copies and small calls on a SYCL device beside dpnp, and the host back end beside both.

All three work on the very same values. Each library on the device has arrays of its own, and the
host back end views NumPy's.
"""

from __future__ import annotations

import re
import statistics
from collections.abc import Callable, Sequence
from importlib import metadata

import dpnp
import harness
import numpy as np
from copy_cases import TABLES, Case, sweep
from harness import MB, OURS, Call, Target

import isthmus as ix
import isthmus.dpctl.tensor as dpt

HOST, PEER = "isthmus host", "dpnp"
SWEPT_CASES = 20

# On arrays of 8 elements. `xp` is the library, and `x`, `y` and `device` are its own.
SMALL_CALLS = {
    "copy": "x.copy()",
    "copyto": "xp.copyto(y, x)",
    "copy, flipped": "x[::-1].copy()",
    "add": "x + y",
    "cast": "x.astype('int32')",
    "full": "xp.full(8, 1.5, dtype='float32', device=device)",
    "from NumPy": "xp.asarray(array, device=device)",
    "to NumPy": "to_numpy(x)",
}


def check_same(name: str, results: Sequence[object]) -> None:
    first, *others = (ix.to(result, "numpy") for result in results)
    if not all(np.array_equal(first, other) for other in others):
        raise SystemExit(f"{name}: the results differ")


def time_copy(case: Case, device: str, wait: Call, seed: int) -> dict[str, float]:
    values = np.random.default_rng(seed).integers(0, 120, case.base_shape, dtype="uint8")
    base, blank = values.astype(case.src_type), np.zeros(case.shape, case.dst_type)
    libraries = {OURS: (ix, device), HOST: (ix, "cpu"), PEER: (dpnp, device)}
    calls: dict[str, Call] = {}
    results = []
    for name, (xp, place) in libraries.items():
        src = xp.asarray(base, device=place)[case.index].transpose(case.axes)
        dst = xp.asarray(blank, device=place)
        calls[name] = lambda xp=xp, dst=dst, src=src: xp.copyto(dst, src, casting="unsafe")
        results.append(dst)
    seconds = harness.best_in_turns(calls, wait, rounds=2, budget=0.04)
    check_same(case.name, results)
    return seconds


def time_small_call(statement: str, device: str, wait: Call) -> dict[str, float]:
    array = np.arange(8, dtype="float32")

    def ours_to_numpy(x: object) -> object:
        return ix.to(x, "numpy", copy=True)

    libraries = {
        OURS: (ix, ix.Device(device), ours_to_numpy),
        HOST: (ix, ix.Device("cpu"), ours_to_numpy),
        PEER: (dpnp, dpnp.empty(1, device=device).device, dpnp.asnumpy),
    }
    calls: dict[str, Call] = {}
    results = []
    for name, (xp, place, to_numpy) in libraries.items():
        x, y = (xp.asarray(values, device=place) for values in (array, -array))
        names = {"xp": xp, "x": x, "y": y, "device": place, "array": array, "to_numpy": to_numpy}
        calls[name] = eval(f"lambda: {statement}", names)
        result = calls[name]()
        results.append(y if result is None else result)
    check_same(statement, results)
    return harness.best_in_turns(calls, wait, rounds=2, budget=0.03)


def time_tensor_add(device: str, wait: Call) -> dict[str, float]:
    """isthmus.dpctl.tensor beside dpnp.tensor."""
    libraries = {OURS: (dpt, device), HOST: (dpt, "cpu"), PEER: (dpnp.tensor, device)}
    calls: dict[str, Call] = {}
    for name, (xp, place) in libraries.items():
        x = xp.arange(8, dtype="float32", device=place)
        calls[name] = lambda xp=xp, x=x: xp.add(x, x)
    check_same("tensor.add", [call() for call in calls.values()])
    return harness.best_in_turns(calls, wait, rounds=2, budget=0.03)


def speedups(times: dict[str, dict[str, float]], name: str) -> dict[str, float]:
    return {row: seconds[PEER] / seconds[name] for row, seconds in times.items()}


def print_times(
    times: dict[str, dict[str, float]], unit: str, show: Callable[[float], str]
) -> None:
    header = ["workload", *(f"{name}, {unit}" for name in (OURS, HOST, PEER)), "speed-up", "host's"]
    rows = [
        [
            row,
            *(show(seconds[name]) for name in (OURS, HOST, PEER)),
            *(f"{seconds[PEER] / seconds[name]:.2f}x" for name in (OURS, HOST)),
        ]
        for row, seconds in times.items()
    ]
    print(harness.format_table(header, rows), end="\n\n")


def main() -> None:
    parser = harness.argument_parser(__doc__, device="opencl:cpu", choices=None)
    args = parser.parse_args()
    device = args.device
    queues = (ix.Device(device).queue, dpnp.empty(1, device=device).sycl_queue)

    def wait() -> None:
        for queue in queues:
            queue.wait()

    plain = Case("plain copy", (2**24,), (slice(None),), (0,), "float32", "float32")
    cases = [plain, *TABLES["cpu"], *sweep(args.seed, 4 * MB, 64 * MB)[:SWEPT_CASES]]
    copies = {
        f"{case.name}: {case.description}": time_copy(case, device, wait, args.seed)
        for case in cases
        if re.search(args.rows, case.name)
    }
    small = {
        name: time_small_call(statement, device, wait)
        for name, statement in SMALL_CALLS.items()
        if re.search(args.rows, f"small {name}")
    }

    report = harness.Report("sycl", harness.describe_machine(device))
    report.facts[PEER] = metadata.version(PEER)
    if copies:
        print_times(copies, "ms", lambda seconds: f"{seconds * 1e3:.2f}")
        for name in (OURS, HOST):
            mean = statistics.geometric_mean(speedups(copies, name).values())
            report.facts[f"{name} over dpnp, geometric mean"] = round(mean, 2)
        row, worst = min(speedups(copies, OURS).items(), key=lambda item: item[1])
        report.targets.append(Target(f"worst copy over dpnp ({row.partition(':')[0]})", worst, 1))
    if small:
        print_times(small, "us", lambda seconds: f"{seconds * 1e6:.2f}")
        row, worst = min(speedups(small, OURS).items(), key=lambda item: item[1])
        report.targets.append(
            Target(f"worst small call's share of dpnp's time ({row})", 1 / worst, 0.333, True)
        )
    if re.search(args.rows, "tensor.add"):
        small["tensor.add"] = seconds = time_tensor_add(device, wait)
        print_times({"tensor.add": seconds}, "us", lambda seconds: f"{seconds * 1e6:.2f}")
        share = seconds[OURS] / seconds[PEER]
        report.targets.append(Target("tensor.add's share of dpnp's time", share, 0.2, True))
    report.rows = [{"name": row, "seconds": seconds} for row, seconds in (copies | small).items()]
    report.finish(args.json)


if __name__ == "__main__":
    main()
