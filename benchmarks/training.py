"""Times the forward and backward of a transformer's layers in bfloat16, fused, beside the same
spelling in eager PyTorch and under torch.compile.

The first step of each layer is timed with empty kernel caches, once the library has started on
another function. That start is timed too. On a GPU each step is also captured in a CUDA graph,
whose replay leaves out the host's work. A last table has the cost of a call on tensors of
eight elements.
"""

from __future__ import annotations

import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import harness
import torch
import torch.nn.functional as F  # noqa: N812
from harness import OURS, Call, Target

import isthmus as ix

EAGER, COMPILED = "torch", "torch.compile"


def rms_norm(x: Any, weight: Any) -> Any:
    wide = x.float()
    return weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


def swiglu(gate: Any, up: Any) -> Any:
    return F.silu(gate) * up


def rope(x: Any, cos: Any, sin: Any) -> Any:
    first, second = x.chunk(2, dim=-1)
    return x * cos + torch.cat((-second, first), dim=-1) * sin


def cross_entropy(logits: Any, labels: Any) -> Any:
    return F.cross_entropy(logits.float(), labels)


def layers(device: str) -> Iterator[tuple[str, Any, Callable[[], tuple[Any, ...]]]]:
    """Each has a function that makes its arguments."""
    tokens = 32768 if device == "cuda" else 512

    def normal(*shape: int, requires_grad: bool = True) -> Any:
        return torch.randn(shape, dtype=torch.bfloat16, device=device, requires_grad=requires_grad)

    def table() -> Any:
        return normal(tokens // 4, 128, requires_grad=False)

    def labels() -> Any:
        return torch.randint(32000, (tokens // 4,), device=device)

    yield "RMSNorm", rms_norm, lambda: (normal(tokens, 4096), normal(4096))
    yield "SwiGLU", swiglu, lambda: (normal(tokens // 4, 14336), normal(tokens // 4, 14336))
    yield "RoPE", rope, lambda: (normal(4, 32, tokens // 4, 128), table(), table())
    yield "cross-entropy", cross_entropy, lambda: (normal(tokens // 4, 32000), labels())


def step(function: Any, arguments: tuple[Any, ...], gradient: Any) -> tuple[Any, ...]:
    result = function(*arguments)
    inputs = [each for each in arguments if each.requires_grad]
    return result, *torch.autograd.grad(result, inputs, gradient)


def check_agree(got: tuple[Any, ...], expected: tuple[Any, ...]) -> None:
    for one, other in zip(got, expected, strict=True):
        error = (one.detach() - other.detach()).float().norm() / other.detach().float().norm()
        assert one.dtype == other.dtype
        assert error < 0.02, f"the relative error is {error}"


def time_layer(calls: dict[str, Call], wait: Call) -> dict[str, Any]:
    first: dict[str, float] = {}
    results: dict[str, Any] = {}
    for name, call in calls.items():
        wait()
        start = time.perf_counter()
        results[name] = call()
        wait()
        first[name] = time.perf_counter() - start
    check_agree(results[OURS], results[EAGER])
    results.clear()
    return {"first": first, "step": harness.best_in_turns(calls, wait, rounds=3, budget=0.04)}


def time_replays(calls: dict[str, Call], wait: Call) -> dict[str, float]:
    graphs = {name: torch.cuda.CUDAGraph() for name in calls}
    results: dict[str, Any] = {}
    for name, graph in graphs.items():
        with torch.cuda.graph(graph):
            results[name] = [each.detach() for each in calls[name]()]  # type: ignore[attr-defined]
        graph.replay()
    check_agree(results[OURS], results[EAGER])
    replays: dict[str, Call] = {name: graph.replay for name, graph in graphs.items()}
    return harness.best_in_turns(replays, wait, rounds=3, budget=0.02)


def time_small_calls(device: str, wait: Call) -> dict[str, dict[str, float]]:
    def several(x: Any, y: Any) -> Any:
        return torch.sqrt(x * x + y * y) * 0.5 + torch.tanh(x)

    x, y = (torch.rand(8, device=device) for _ in range(2))
    tracked = x.clone().requires_grad_(), y
    rows: dict[str, Callable[[Any], Call]] = {
        "one operation": lambda way: partial(way(lambda x, y: x + y), x, y),
        "seven operations": lambda way: partial(way(several), x, y),
        "the same, with backward": lambda way: partial(step, way(several), tracked, y),
    }
    ways: dict[str, Any] = {OURS: ix.fuse, EAGER: lambda function: function}
    return {
        row: harness.best_in_turns(
            {name: make(way) for name, way in ways.items()}, wait, rounds=3, budget=0.02
        )
        for row, make in rows.items()
    }


def main() -> None:
    parser = harness.argument_parser(__doc__)
    parser.add_argument("--eager", action="store_true", help="leave out torch.compile")
    options = parser.parse_args()
    device, wait = options.device, harness.synchronizer(options.device)
    torch.manual_seed(options.seed)
    torch.set_num_threads(ix.get_num_threads())
    ways: dict[str, Any] = {OURS: ix.fuse, EAGER: lambda function: function}
    if not options.eager:
        ways[COMPILED] = partial(torch.compile, dynamic=False)
    start = torch.ones(1 << 16, device=device, requires_grad=True)
    step(torch.sin, (start,), start.detach())
    starts = {}
    for peer, way in ways.items():
        began = time.perf_counter()
        step(way(lambda x: (x * x).sin()), (start,), start.detach())
        wait()
        starts[peer] = round(time.perf_counter() - began, 3)

    facts = harness.describe_machine(device) | {"seconds to start": starts}
    report = harness.Report("training", facts)
    table = []
    for name, function, make in layers(device):
        if not re.search(options.rows, name):
            continue
        arguments = make()
        gradient = torch.randn_like(function(*arguments))
        calls: dict[str, Call] = {
            peer: partial(step, way(function), arguments, gradient) for peer, way in ways.items()
        }
        row = time_layer(calls, wait)
        if device == "cuda":
            row["replay"] = time_replays(calls, wait)
        report.rows.append({"name": name, **row})
        seconds, first = row["step"], row["first"]
        for kind, times in row.items():
            table.append([f"{name}, {kind}", *(f"{times[peer] * 1e3:.3f}" for peer in ways)])
        report.targets.append(Target(f"{name}, over eager", seconds[EAGER] / seconds[OURS], 2))
        if not options.eager:
            report.targets += [
                Target(f"{name}, over {COMPILED}", seconds[COMPILED] / seconds[OURS], 0.9),
                Target(f"{name}, first step", first[COMPILED] / first[OURS], 20),
            ]
    print(harness.format_table(["ms", *ways], table), end="\n\n")

    if re.search(options.rows, "small"):
        small = time_small_calls(device, wait)
        report.rows += [{"name": name, "seconds": seconds} for name, seconds in small.items()]
        cells = [[name, *(f"{t * 1e6:.1f}" for t in row.values())] for name, row in small.items()]
        print(harness.format_table(["us", OURS, EAGER], cells), end="\n\n")
        if device == "cuda":
            one = small["one operation"]
            report.targets.append(Target("a small call", one[OURS] / one[EAGER], 1, at_most=True))
    report.finish(options.json)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for variable in ("ISTHMUS_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
            os.environ[variable] = f"{folder}/{variable.lower()}"
        main()
