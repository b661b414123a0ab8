"""Loading the SYCL runtime, its absence, its compilers, and forks. Each in a process of its own."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import isthmus as ix

COPIES = """
    import numpy as np, isthmus as ix
    a = np.arange(256 * 300, dtype="float32").reshape(300, 256)
    x = ix.asarray(a, device="opencl:cpu")
    assert np.array_equal(x[:256].T.copy(), a[:256].T)
    assert np.array_equal(x.T[::-1].astype("int64", order="C"), a.T[::-1])
    assert np.array_equal(x.reshape(3, -1).T.copy(), a.reshape(3, -1).T)
"""


def test_an_array_outlives_its_device_context(opencl):
    ix.empty_cache()
    before = ix.memory_stats(opencl).in_use
    with ix.device_context("opencl:cpu:0"):
        x = ix.arange(1021, usm_type="shared")
    assert (x[::-1].copy()[0].item(), x.device) == (1020, opencl)
    del x
    ix.empty_cache()
    stats = ix.memory_stats(opencl)
    assert (stats.in_use, stats.cached) == (before, 0)


def test_programs_that_use_no_sycl_do_not_load_it(opencl, run_python):
    run_python("""
        import pickle, numpy as np, isthmus as ix
        a = np.ones((3, 4))
        x = pickle.loads(pickle.dumps(ix.from_dlpack(a.T, device="cpu", copy=True)))
        with ix.pinned(a):
            ix.copyto(a, ix.to(x, "numpy").T)
        assert x.device == "cpu" and x.device != "opencl" and not ix.devices("cuda:9")
        ix.synchronize(), ix.empty_cache()
        assert "libsycl" not in open("/proc/self/maps").read()
    """)


@pytest.mark.parametrize("first", ["dpctl", "isthmus"])
def test_dpctl_may_come_first_or_second(dpctl, run_python, first):
    run_python(f"""
        def use_dpctl():
            import dpctl
            assert dpctl.SyclDevice("opencl:cpu:0").is_cpu

        def use_isthmus():
            import isthmus
            assert "opencl:cpu:0" in isthmus.devices()

        use_{first}(), use_dpctl(), use_isthmus()
    """)


ASKS_IN_VAIN = """
    import pytest, isthmus as ix
    assert [device.backend for device in ix.devices("cpu")] == ["host"]
    with pytest.raises(RuntimeError, match={match!r}):
        ix.zeros(2, device="opencl:cpu")
    assert ix.ones(2).tolist() == [1, 1]
"""


def test_without_the_plugin_the_error_names_it(run_python):
    hide = "\n    import sys; sys.modules['isthmus_sycl'] = None"
    run_python(hide + ASKS_IN_VAIN.format(match="isthmus-sycl, which is not installed"))


def test_without_a_device_the_error_names_the_runtime(opencl, run_python):
    run_python(ASKS_IN_VAIN.format(match="intel-opencl-rt"), ONEAPI_DEVICE_SELECTOR="!opencl:*")


def test_a_plugin_built_for_another_runtime_says_so(opencl, run_python, tmp_path):
    plugin = Path(sys.modules["isthmus_sycl"].driver_path()).read_bytes()
    assert b"libsycl.so.9" in plugin
    other = tmp_path / "plugin.so"
    other.write_bytes(plugin.replace(b"libsycl.so.9", b"libsycl.so.1"))
    swap = f"\n    import isthmus_sycl; isthmus_sycl.driver_path = lambda: {str(other)!r}"
    run_python(swap + ASKS_IN_VAIN.format(match="libsycl.so.1.*intel-sycl-rt"))


def test_a_second_runtime_in_the_process_is_refused(opencl, run_python, tmp_path):
    if not (compiler := shutil.which("c++")):
        pytest.skip("there is no C++ compiler")
    other = tmp_path / "libsycl.so.8"
    subprocess.run([compiler, "-shared", "-xc++", "/dev/null", "-o", other], check=True)
    load = f"\n    import ctypes; ctypes.CDLL({str(other)!r})"
    run_python(load + ASKS_IN_VAIN.format(match="two SYCL runtimes"))


@pytest.mark.parametrize(
    "start",
    [
        "x = ix.arange(9, device='opencl')[::-1].copy()",
        "import dpctl.memory; x = dpctl.memory.MemoryUSMShared(8)",
    ],
)
def test_a_forked_child_is_told_to_spawn(dpctl, run_python, start):
    run_python(f"""
        import os, sys, pytest, isthmus as ix
        {start}
        if (child := os.fork()) == 0:
            for use in (lambda: ix.ones(2, device="opencl"), lambda: ix.to(x, "numpy")):
                with pytest.raises(RuntimeError, match="spawn"):
                    use()
            assert ix.ones(2).tolist() == [1, 1]
            sys.exit()
        assert os.waitpid(child, 0)[1] == 0
        assert ix.ones(2, device="opencl").tolist() == [1, 1]
    """)


def test_a_child_forked_before_the_runtime_started_may_use_it(opencl, run_python):
    run_python("""
        import os, isthmus as ix
        if (child := os.fork()) == 0:
            assert ix.ones(2, device="opencl").tolist() == [1, 1]
        else:
            assert os.waitpid(child, 0)[1] == 0
    """)


@pytest.mark.parametrize("queue", ["ix.Queue('opencl:cpu')", "unordered"])
def test_many_threads_submit_ask_and_wait(dpctl, run_python, queue):
    """Threads poll one another's queues when they reuse memory. The runtime guards none of this."""
    run_python(f"""
        import sys
        from concurrent.futures import ThreadPoolExecutor

        import dpctl, numpy as np, isthmus as ix

        sys.setswitchinterval(1e-5)
        unordered = ix.Queue.from_native(dpctl.SyclQueue("opencl:cpu"))

        def work(value):
            queue = {queue}
            x = ix.full((40, 40), value, dtype="float32", device=queue)
            for step in range(3000):
                y = ix.empty(x.shape, dtype=x.dtype, device=queue)
                ix.copyto(y, x.T, blocking=False)
                (queue.record() if step % 2 else queue).wait()
            return bool((np.asarray(y) == value).all())

        with ThreadPoolExecutor(8) as pool:
            assert all(pool.map(work, range(8)))
    """)


def test_exit_with_work_pending(dpnp, run_python):
    run_python("""
        import threading, time, dpnp, isthmus as ix

        def work():
            while True:
                ix.ones(1 << 16, device="opencl")[::-1].copy()[0].item()

        threading.Thread(target=work, daemon=True).start()
        theirs = ix.to(ix.zeros(1 << 22, device="opencl"), "dpnp")
        ours = ix.asarray(dpnp.asarray([1.0]))
        time.sleep(0.5)
        for _ in range(20):
            kept = ix.ones(1 << 22, device="opencl")[::-1].copy()
    """)


@pytest.mark.parametrize("kernel_compiler", ["0", "1"])
def test_both_compilers_run_our_kernels_and_fill_the_disk_cache(
    opencl, run_python, tmp_path, kernel_compiler
):
    settings = {
        "ISTHMUS_SYCL_KERNEL_COMPILER": kernel_compiler,
        "ISTHMUS_CACHE_DIR": str(tmp_path / "kernels"),
        "ISTHMUS_TRACE": "1",
    }
    cold, warm = (run_python(COPIES, **settings).stderr for _ in range(2))
    for family in ("transpose<", "copy_tiled<", "copy_blocks<"):
        assert f"compile {family}" in cold
        assert f"load {family}" in warm
    assert "compile " not in warm


def test_sycls_compiler_allows_more_threads_than_32_bits_count(opencl, run_python):
    # Through the Driver's table, since an array with that many threads would take gigabytes.
    run_python(
        """
        from ctypes import CDLL, CFUNCTYPE, POINTER, Structure, byref, pointer
        from ctypes import c_char_p, c_int, c_size_t, c_uint32, c_void_p
        import isthmus as ix, isthmus_sycl

        SOURCE = b'''
            using namespace sycl::ext::oneapi;
            extern "C" SYCL_EXTERNAL SYCL_EXT_ONEAPI_FUNCTION_PROPERTY(
                (experimental::nd_range_kernel<1>))
            void isthmus_main(long* out, long last, experimental::work_group_memory<int[]>) {
              const auto item = this_work_item::get_nd_item<1>();
              if (item.get_group(0) == last && item.get_local_id(0) == 0) *out = last;
            }'''
        ERROR_TEXT, COMPILE, LOAD, LAUNCH = 3, 24, 25, 26  # in words from the table's start
        find_driver = CDLL(isthmus_sycl.driver_path()).isthmus_driver
        find_driver.restype = POINTER(c_void_p)
        table = find_driver(0)

        def call(entry, *arguments):
            function = CFUNCTYPE(c_int, c_int, *[c_void_p] * len(arguments))(table[entry])
            assert function(0, *arguments) == 0, CFUNCTYPE(c_char_p)(table[ERROR_TEXT])()

        class Launch(Structure):
            _fields_ = [
                ("kernel", c_void_p), ("counts", c_uint32 * 4), ("pointers", POINTER(c_void_p)),
                ("arguments", POINTER(c_size_t)), ("argument_bytes", c_size_t),
            ]

        out = ix.zeros(1, dtype="int64", device="opencl:cpu")
        binary, size, kernel, last = c_void_p(), c_size_t(), c_void_p(), 2**24
        call(COMPILE, SOURCE, byref(binary), byref(size))
        call(LOAD, binary, size.value, byref(kernel))
        pointers = pointer(c_void_p(out.data_ptr))
        launch = Launch(kernel, (last + 1, 256, 0, 1), pointers, pointer(c_size_t(last)), 8)
        call(LAUNCH, 0, byref(launch))
        ix.synchronize()
        assert out.item() == last
        """,
        ISTHMUS_SYCL_KERNEL_COMPILER="1",
    )


def test_a_device_without_float64(dpctl, run_python):
    run_python(
        """
        import dpctl.memory, numpy as np, pytest, isthmus as ix
        x = ix.asarray(np.array([1.5, 2.5]), dtype="float32", device="opencl")

        class Doubles:
            memory = dpctl.memory.MemoryUSMDevice(8)
            __sycl_usm_array_interface__ = {
                **memory.__sycl_usm_array_interface__, "shape": (1,), "typestr": "|f8"
            }

        for use in (
            lambda: ix.zeros(2, device="opencl"),
            lambda: ix.asarray(np.ones(2), device="opencl"),
            lambda: ix.asarray([1j], device="opencl"),
            lambda: x.astype("float64"),
            lambda: x.view("float64"),
            lambda: ix.asarray(Doubles()),
        ):
            with pytest.raises(TypeError, match="opencl:cpu:0 has no float64"):
                use()
        assert ix.to(x, "numpy", dtype="float64").tolist() == [1.5, 2.5]
        assert x.astype("int64").tolist() == [1, 2]
        ramp = ix.arange(0, 1, 0.1, dtype="float32", device="opencl")
        assert ramp.tolist() == ix.arange(0, 1, 0.1, dtype="float32").tolist()

        # No family of kernels needs float64 for narrower types.
        whole = x.astype("int32")
        for compute in (
            lambda x, whole: x.mean() + x.var() + ix.cumulative_sum(x) ** 0.5,
            lambda x, whole: abs(ix.exp(x * 1j) / (x + 1j)),
            lambda x, whole: ix.linspace(0, 1, 2, dtype=x.dtype, device=x.device),
            lambda x, whole: ix.sort(x[x > 2]) @ x[ix.searchsorted(x, x[:1])],
            lambda x, whole: (whole // 2) @ ix.argsort(whole),
        ):
            expected = compute(x.to_device("cpu"), whole.to_device("cpu"))
            assert ix.allclose(compute(x, whole).to_device("cpu"), expected)
        with pytest.raises(TypeError, match="no float64"):
            whole / 2
        """,
        ISTHMUS_SYCL_HIDE_FLOAT64="1",
    )
