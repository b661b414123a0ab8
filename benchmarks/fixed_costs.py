"""What every call pays, on arrays of 8 elements, and what `import isthmus` costs."""

from __future__ import annotations

import re
import subprocess
import sys
import timeit
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from harness import Report, Target, argument_parser, describe_machine, format_table

import isthmus as ix

ROUNDS = 25


@dataclass(frozen=True)
class Row:
    name: str
    ours: str
    theirs: str
    bound: float  # on our time over theirs
    is_view: bool = True


HOST_ROWS = (
    Row("import a NumPy array", "ix.asarray(array)", "np.from_dlpack(array)", 1.0),
    Row("the same, by from_dlpack", "ix.from_dlpack(array)", "np.from_dlpack(array)", 1.0),
    Row("import a tensor", "ix.asarray(tensor)", "np.from_dlpack(tensor)", 0.4),
    Row("slice", "ours[1:]", "array[1:]", 1.2),
    Row("add", "ours + ours", "array + array", 0.7, is_view=False),
    Row("np.dot", "np.dot(ours, ours)", "np.dot(array, array)", 2, is_view=False),
    Row("np.linalg.norm", "np.linalg.norm(ours)", "np.linalg.norm(array)", 2, is_view=False),
    Row("a loop over elements", "recur(ours)", "recur(array)", 1 / 0.7),
)
CUDA_ROWS = (
    Row("import a GPU tensor", "ix.asarray(tensor)", "cupy.from_dlpack(tensor)", 0.4),
    Row("add", "ours + ours", "tensor + tensor", 0.6, is_view=False),
    Row("a CuPy array to PyTorch", "ix.to(cupys, 'torch')", "torch.from_dlpack(cupys)", 1.0),
    Row(
        "upload 4 KB",
        "ix.to(page, 'torch', device='cuda')",
        "torch.from_numpy(page).cuda()",
        1.0,
        is_view=False,
    ),
)


def recur(x: Any) -> Any:
    for i in range(1, 8):
        x[i] = x[i] - 0.5 * x[i - 1]
    return x


def call_seconds(row: Row, names: dict[str, object]) -> tuple[float, float]:
    """The two statements take turns, so that both see the same machine."""
    timers = [timeit.Timer(statement, globals=names) for statement in (row.ours, row.theirs)]
    ours, theirs = (eval(statement, names) for statement in (row.ours, row.theirs))
    if (
        not np.allclose(ours.tolist(), theirs.tolist())
        or ix.shares_memory(ours, theirs) != row.is_view
    ):
        raise SystemExit(f"{row.name}: the results differ")
    calls = min(5000, round(0.002 / timers[0].timeit(100) * 100) + 1)
    rounds = [[timer.timeit(calls) / calls for timer in timers] for _ in range(ROUNDS)]
    return min(times[0] for times in rounds), min(times[1] for times in rounds)


def import_seconds(module: str) -> float:
    program = (
        f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
    )
    command = [sys.executable, "-c", program]
    return min(float(subprocess.check_output(command)) for _ in range(7))


def main() -> None:
    options = argument_parser(__doc__).parse_args()
    array = np.random.default_rng(options.seed).random(8, dtype=np.float32)
    tensor = torch.from_numpy(array).to(options.device)
    own = ix.asarray(array, device=options.device, copy=True if options.device == "cuda" else None)
    names = {"ix": ix, "np": np, "array": array, "tensor": tensor, "ours": own, "recur": recur}
    rows: tuple[Row, ...] = (*HOST_ROWS, Row("import", "import isthmus", "import numpy", 0.3))
    if options.device == "cuda":
        cupy = __import__("cupy")
        names |= {"cupy": cupy, "torch": torch, "cupys": cupy.asarray(array)}
        names["page"] = np.tile(array, 128)
        rows = CUDA_ROWS

    report = Report("fixed costs", describe_machine(options.device))
    lines = []
    for row in rows:
        if not re.search(options.rows, row.name):
            continue
        if row.name == "import":
            ours, theirs = import_seconds("isthmus"), import_seconds("numpy")
        else:
            ours, theirs = call_seconds(row, names)
        report.rows.append(
            {"name": row.name, "isthmus": ours, "peer": row.theirs, "seconds": theirs}
        )
        report.targets.append(Target(row.name, ours / theirs, row.bound, at_most=True))
        lines.append(
            [
                row.name,
                f"{ours * 1e9:,.0f}",
                row.theirs,
                f"{theirs * 1e9:,.0f}",
                f"{ours / theirs:.2f}",
            ]
        )
    print(format_table(["call", "Isthmus, ns", "peer", "peer, ns", "ratio"], lines))
    report.finish(options.json)


if __name__ == "__main__":
    main()
