"""Times copies between the host and an NVIDIA GPU, beside torch and CuPy.

The ceiling in each direction is the best rate from or to page-locked memory in the same run. Every
call is timed to the end of its work, and its result is compared with NumPy's.
"""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import harness
import numpy as np
import torch
from harness import MB, OURS, Call, Target

import isthmus as ix

NBYTES = 512 * MB
PHOTOS = (512, 224, 224, 3)

cupy: Any = importlib.import_module("cupy")


@dataclass(frozen=True)
class Workload:
    """Each call returns its destination, which must then equal `expected`."""

    nbytes: int  # that must cross the bus
    expected: np.ndarray[Any, Any]
    calls: dict[str, Call]
    destination: Any = None  # if it exists beforehand


def random_floats(count: int) -> np.ndarray[Any, Any]:
    return np.resize(np.random.default_rng(0).random(1_000_003, "float32"), count)


def into(destination: Any, call: Call) -> Call:
    return lambda: (call(), destination)[1]


def upload(source: np.ndarray[Any, Any]) -> Workload:
    tensor = torch.empty(source.shape, device="cuda")
    array, on_host = cupy.from_dlpack(tensor), torch.from_numpy(source)
    calls = {
        OURS: into(tensor, lambda: ix.copyto(tensor, source)),
        "torch": lambda: tensor.copy_(on_host),
        "cupy": into(tensor, lambda: array.set(source)),
    }
    return Workload(source.nbytes, source, calls, tensor)


def download(target: np.ndarray[Any, Any]) -> Workload:
    values = random_floats(target.size)
    tensor, on_host = torch.from_numpy(values).cuda(), torch.from_numpy(target)
    array = cupy.from_dlpack(tensor)
    calls = {
        OURS: into(target, lambda: ix.copyto(target, tensor)),
        "torch": lambda: on_host.copy_(tensor),
        "cupy": lambda: array.get(out=target),
    }
    return Workload(target.nbytes, values, calls, on_host)


def download_to_new() -> Workload:
    values = random_floats(NBYTES // 4)
    tensor = torch.from_numpy(values).cuda()
    calls = {
        OURS: lambda: ix.to(tensor, "numpy"),
        "torch": tensor.cpu,
        "cupy": cupy.from_dlpack(tensor).get,
    }
    return Workload(NBYTES, values, calls)


def photos() -> Workload:
    """The peers send the bytes as they lie and convert on the GPU, which is their fastest way."""
    nhwc = np.random.default_rng(0).integers(0, 256, PHOTOS, "uint8")
    nchw = nhwc.transpose(0, 3, 1, 2)
    calls = {
        OURS: lambda: ix.to(nchw, "torch", device="cuda", dtype=ix.float16, order="C"),
        "torch": lambda: (
            torch.from_numpy(nhwc)
            .cuda()
            .permute(0, 3, 1, 2)
            .to(torch.float16, memory_format=torch.contiguous_format)
        ),
        "cupy": lambda: cupy.asarray(nhwc).transpose(0, 3, 1, 2).astype("float16", order="C"),
    }
    return Workload(nhwc.nbytes, nchw, calls)


def page_locked(values: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    return torch.from_numpy(values).pin_memory().numpy()


def cropped(count: int) -> np.ndarray[Any, Any]:
    width = 8192
    return random_floats(count // width * (width + 8)).reshape(-1, width + 8)[:, 3:-5]


UP, DOWN = "pinned host to device", "device to pinned host"
PHOTO_ROW = "photos, NHWC u8 to NCHW f16"
# For each row: its workload, the row that is its ceiling, and the fraction of that to reach.
ROWS: dict[str, tuple[Callable[[], Workload], str, float | None]] = {
    UP: (lambda: upload(page_locked(random_floats(NBYTES // 4))), UP, None),
    DOWN: (lambda: download(page_locked(np.ones(NBYTES // 4, "float32"))), DOWN, None),
    "pageable host to device": (lambda: upload(random_floats(NBYTES // 4)), UP, 0.65),
    "cropped host array to device": (lambda: upload(cropped(NBYTES // 4)), UP, None),
    "device to an existing array": (lambda: download(np.ones(NBYTES // 4, "float32")), DOWN, 0.6),
    "device to a new array, repeated": (download_to_new, DOWN, 0.6),
    PHOTO_ROW: (photos, UP, None),
}


def as_numpy(result: Any) -> Any:
    if isinstance(result, torch.Tensor):
        return result.cpu().numpy()
    return cupy.asnumpy(result)


def measure(name: str, workload: Workload) -> dict[str, float]:
    """Bytes per second, for each library."""
    rates = {}
    for library, call in workload.calls.items():
        if workload.destination is not None:
            workload.destination.fill_(-1)
        seconds = harness.best_seconds(call, synchronize=torch.cuda.synchronize, budget=0.15)
        if not np.array_equal(as_numpy(call()), workload.expected):
            raise SystemExit(f"{name}: {library}'s values are wrong")
        rates[library] = workload.nbytes / seconds
    return rates


def main() -> None:
    parser = harness.argument_parser(__doc__, device="cuda")
    args = parser.parse_args()
    if args.device != "cuda":
        parser.error("transfers need --device cuda")
    torch.set_num_threads(ix.get_num_threads())
    names = [name for name in ROWS if name in (UP, DOWN) or re.search(args.rows, name)]
    rates = {name: measure(name, ROWS[name][0]()) for name in names}

    report = harness.Report("transfers", harness.describe_machine("cuda"))
    table, speedups = [], {}
    for name, rate in rates.items():
        _, ceiling_row, bound = ROWS[name]
        fraction = rate[OURS] / max(rates[ceiling_row].values())
        speedups[name] = rate[OURS] / max(rate["torch"], rate["cupy"])
        figures = [f"{value / 1e9:.1f}" for value in rate.values()]
        table.append([name, *figures, f"{fraction:.2f}", f"{speedups[name]:.2f}x"])
        report.rows.append({"name": name, "bytes per second": rate, "fraction": fraction})
        if bound:
            report.targets.append(Target(f"{name}, over the pinned rate", fraction, bound))
    if PHOTO_ROW in speedups:
        report.targets.append(Target("photos, over the better peer", speedups[PHOTO_ROW], 3))
    worst = min(speedups, key=lambda name: speedups[name])
    report.targets.append(Target(f"worst over the better peer ({worst})", speedups[worst], 0.9))

    header = ["GB/s over the bus", OURS, "torch", "cupy", "of pinned", "vs better peer"]
    print(harness.format_table(header, table), end="\n\n")
    report.finish(args.json)


if __name__ == "__main__":
    main()
