"""When drivers fail, threads cannot start and memory is short, and over time."""

import subprocess
import sys
from pathlib import Path

import pytest
from builds import ROOT, SUPPORT
from conftest import TEST_DRIVER
from sanitizers import skip_if_sanitized

import isthmus as ix

# The start of a program that leaves itself only so many more bytes of address space.
CAP = """
        import resource
        def leave_only(nbytes):
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + nbytes, resource.RLIM_INFINITY))
"""


def run(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_each_call_to_the_driver_fails_in_turn():
    if not TEST_DRIVER.exists():
        pytest.skip("the test driver is not built")
    run(SUPPORT / "failing.py", TEST_DRIVER.resolve())


def test_a_short_soak():
    skip_if_sanitized("holds freed memory back, so the process grows")
    devices = "host,opencl" if ix.devices("opencl") else "host"
    options = ["--seconds", "1.5", "--threads", "2", "--devices", devices]
    assert "flat" in run(ROOT / "tools/soak", *options, "--peers", "numpy", "pyarrow")


def test_the_hosts_memory_is_what_the_cgroup_allows():
    """The caches' bounds are fractions of this."""
    files = [
        Path("/sys/fs/cgroup", name) for name in ("memory.max", "memory/memory.limit_in_bytes")
    ]
    limits = [file.read_text().strip() for file in files if file.exists()]
    if not any(map(str.isdigit, limits)):
        pytest.skip("this process has no cgroup limit on its memory")
    assert 0 < ix.Device("cpu").memory_bytes <= min(map(int, filter(str.isdigit, limits)))


def test_an_interrupt_stops_work_on_a_new_array_but_not_copyto(run_python):
    run_python("""
        import signal, time
        import isthmus as ix

        def is_interrupted(work):
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            try:
                results.append(work())
                while True:
                    time.sleep(0.01)
            except KeyboardInterrupt:
                return not results

        signal.signal(signal.SIGALRM, signal.default_int_handler)
        results = []
        source = ix.broadcast_to(ix.ones(1, dtype="uint8"), (2**31,))
        before = ix.memory_stats().in_use
        assert is_interrupted(source.copy)
        assert is_interrupted(lambda: -source)
        assert ix.memory_stats().in_use == before
        dst = ix.zeros(2**31, dtype="uint8")
        is_interrupted(lambda: ix.copyto(dst, source))
        assert dst[::2**20].tolist() == [1] * 2**11
    """)


def test_an_interrupt_leaves_out_wholly_written(run_python):
    run_python("""
        import contextlib, signal, time
        import isthmus as ix
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        out = ix.zeros(2**30 + 2**20, dtype="uint8")  # past the first look for an interrupt
        source = ix.broadcast_to(ix.ones(1, dtype="uint8"), out.shape)
        with contextlib.suppress(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            ix.add(source, source, out=out)
            while True:
                time.sleep(0.01)
        assert len(set(out[::2**20].tolist())) == 1
    """)


def test_a_caller_finishes_alone_if_no_thread_can_start(run_python):
    run_python(
        CAP
        + """
        import os
        import isthmus as ix
        ix.set_num_threads(1)
        x = ix.arange(2**22).reshape(2048, -1)
        y = ix.zeros_like(x)
        ix.copyto(y, x)
        ix.set_num_threads(4)
        leave_only(1 << 20)  # less than a thread's stack
        ix.copyto(y, x.T)
        assert (y[1, 0].item(), y[-2, -1].item()) == (1, 2**22 - 2)
        assert len(os.listdir("/proc/self/task")) == 1

        leave_only(1 << 30)
        ix.copyto(y, x.T)
        assert len(os.listdir("/proc/self/task")) > 1
        """
    )


@pytest.mark.parametrize("rows", [1, 32], ids=["alone", "on threads"])
def test_a_transform_without_memory_for_its_workspace_raises(run_python, rows):
    """The result fits, but not the tables that NumPy's loop makes for a prime length."""
    skip_if_sanitized("has a heap of its own")
    run_python(
        CAP
        + f"""
        import isthmus as ix
        ix.set_num_threads(2)
        ix.fft.fft(ix.ones((64, 1024)))  # starts the threads
        x = ix.broadcast_to(ix.asarray(1j), ({rows}, 4_000_037))
        leave_only(x.nbytes + (16 << 20))
        ix.empty_like(x)
        try:
            ix.fft.fft(x)
        except MemoryError:
            assert ix.fft.fft([1, 1]).tolist() == [2, 0]
        else:
            raise AssertionError("that was computed")
        """
    )


def test_input_past_each_limit_is_refused_at_once_under_a_memory_cap(run_python):
    run_python(
        CAP
        + """
        import pickle, signal
        from types import SimpleNamespace
        import numpy as np, isthmus as ix

        def nested(depth, width):
            rows = 0
            for _ in range(depth):
                rows = [rows] * width
            return rows

        def described(**fields):
            interface = {"typestr": "|u1", "data": bytes(8), **fields}
            return ix.asarray(SimpleNamespace(__array_interface__=interface))

        def stored(shape):
            load, (version, cls, header, payload), _ = one.__reduce_ex__(4)
            return load(version, cls, header | {"shape": shape}, payload)

        one, square = ix.ones(1), ix.ones((2, 2))
        vast = ix.broadcast_to(one, (2**40,))
        ix.linalg.inv, ix.fft.fft, np.fft.fft
        many = ", ".join(f"T x{i}" for i in range(10**4))
        refused = {
            ValueError: [
                lambda: ix.zeros((1,) * 65),
                lambda: ix.zeros((1,) * 10**6),
                lambda: ix.zeros((2**32, 2**32)),
                lambda: one.reshape((1,) * 65),
                lambda: ix.stack([one.reshape((1,) * 64)] * 2),
                lambda: ix.tensordot(*[one.reshape((1,) * 33)] * 2, axes=0),
                lambda: ix.meshgrid(*[one] * 65),
                lambda: ix.asarray(nested(65, 1)),
                lambda: ix.asarray(nested(64, 2)),
                lambda: ix.tile(vast, (2**40,)),
                lambda: ix.repeat(vast, 2**40),
                lambda: vast[:, None] + vast,
                lambda: ix.eye(2**40),
                lambda: described(shape=(1,) * 10**6),
                lambda: described(shape=(2**40,)),
                lambda: ix.Device("cpu:" * 10**5),
                lambda: ix.Kernel.elementwise(many, "T x9999", ""),
            ],
            (IndexError, ValueError): [lambda: one[(None,) * 64], lambda: one[(None,) * 10**6]],
            MemoryError: [
                lambda: ix.zeros(2**28),
                lambda: ix.Memory(2**31),
                lambda: ix.arange(2**40),
                lambda: ix.linspace(0, 1, 2**40),
                lambda: ix.asarray(nested(40, 2)),
                lambda: ix.asarray(range(2**40)),
                lambda: vast + 1,
                lambda: vast.tolist(),
                lambda: vast.tobytes(),
                lambda: pickle.dumps(vast),
                lambda: ix.concat([vast, vast]),
                lambda: ix.sort(vast),
                lambda: ix.unique_inverse(vast),
                lambda: ix.nonzero(vast),
                lambda: ix.cumulative_sum(vast),
                lambda: ix.median(vast),
                lambda: ix.unstack(vast),
                lambda: ix.bincount(ix.asarray([2**40])),
                lambda: ix.repeat(one, ix.asarray([2**40])),
                lambda: one[ix.broadcast_to(ix.asarray(0), (2**40,))],
                lambda: vast[: 2**20, None] @ vast[None, : 2**20],
                lambda: ix.linalg.inv(ix.broadcast_to(square, (2**30, 2, 2))),
                lambda: ix.linalg.svd(vast[: 2**20, None]),
                lambda: ix.fft.fft(one, n=2**40),
                lambda: ix.fuse(lambda x: x - x.max())(vast),
            ],
            pickle.UnpicklingError: [lambda: stored((2**62,) * 10**5)],
        }
        leave_only(256 << 20)
        in_use = ix.memory_stats().in_use
        for error, calls in refused.items():
            for call in calls:
                # This process's own time, so that a busy machine does not count. It is then killed.
                signal.setitimer(signal.ITIMER_PROF, 1)
                print(call.__code__.co_firstlineno, flush=True)
                try:
                    call()
                except error:
                    continue
                raise AssertionError("that was taken")
        assert ix.memory_stats().in_use == in_use
        assert (one + 1).tolist() == [2]
        """,
        OPENBLAS_NUM_THREADS="1",
    )
