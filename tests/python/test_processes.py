"""Arrays outlive the thread and process that made them."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
from checks import assert_equal

import isthmus as ix

STORED = Path(__file__).parent / "stored"


class Labelled(ix.Array):
    pass


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_pickles_keep_values_order_and_place(a, device, usm_type, protocol):
    x = ix.asarray(a, device=device, usm_type=usm_type)
    for take in (lambda y: y.T, lambda y: y[:, ::2], lambda y: y[0, 0, ...], lambda y: y[:0]):
        loaded = pickle.loads(pickle.dumps(take(x), protocol))
        assert_equal(loaded, take(a))
        assert (loaded.device, loaded.usm_type) == (device, usm_type)
        assert loaded.usm_data.nbytes == take(a).nbytes
        assert loaded.flags.f_contiguous == take(a).flags.f_contiguous


def test_copies_are_independent_and_keep_their_class(read_only):
    x = Labelled(read_only)
    x.label = "photos"
    for twin in (copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x))):
        assert (type(twin), twin.label, twin.flags.writable) == (Labelled, "photos", True)
        assert not ix.shares_memory(twin, x)


@pytest.mark.parametrize("protocol", [2, 5])
def test_format_1_opens(protocol):
    stored = pickle.loads((STORED / f"format1_protocol{protocol}.pickle").read_bytes())
    assert (stored["dtype"], stored["device"]) == (ix.bfloat16, "cpu")
    assert stored["fortran"].strides == (1, 3)
    assert_equal(stored["fortran"], np.arange(6, dtype="int16").reshape(2, 3).T)
    assert stored["bfloat16"].tolist() == [1.5, -3]


def test_a_pickle_from_an_absent_device_names_the_way_out():
    stored = pickle.dumps(ix.arange(3)).replace(b"host:cpu:0", b"cuda:gpu:9")
    with pytest.raises(RuntimeError, match="device_context"):
        pickle.loads(stored)
    with ix.device_context("cpu"):
        assert pickle.loads(stored).tolist() == [0, 1, 2]


def test_newer_and_damaged_pickles_are_refused():
    load, (version, cls, header, payload), _ = ix.arange(3).__reduce_ex__(4)
    with pytest.raises(pickle.UnpicklingError, match="Upgrade"):
        load(version + 1, "anything")
    with pytest.raises(pickle.UnpicklingError, match="23"):
        load(version, cls, header, payload[:-1])


def test_forked_children_copy_while_the_parents_threads_do(run_python):
    run_python(
        """
        import os, threading, warnings
        import numpy as np, isthmus as ix
        warnings.simplefilter("ignore", DeprecationWarning)
        big = np.arange(2**21).reshape(1024, -1)

        def transposes_rightly():
            return np.array_equal(ix.asarray(big.T, order="C"), big.T)

        def keep_copying():
            while not stop.is_set():
                ix.asarray(big.T, order="C")

        stop = threading.Event()
        thread = threading.Thread(target=keep_copying)
        thread.start()
        statuses = []
        for _ in range(10):
            if (child := os.fork()) == 0:
                is_right = ix.get_num_threads() == 1 and transposes_rightly()
                ix.set_num_threads(2)
                os._exit(0 if is_right and transposes_rightly() else 1)
            statuses.append(os.waitpid(child, 0)[1])
        stop.set()
        assert statuses == [0] * 10
        """,
        OMP_NUM_THREADS="4",
    )


def test_a_fork_during_another_threads_first_copy(run_python):
    run_python("""
        import os, signal, threading, time, warnings
        import isthmus as ix
        warnings.simplefilter("ignore", DeprecationWarning)
        columns = ix.asarray(bytearray(2**21)).view("int64").reshape(512, -1).T

        def succeeds_in_child(work):
            if (child := os.fork()) == 0:
                signal.alarm(20)
                ix.set_num_threads(2)
                os._exit(work() is False)
            return os.waitpid(child, 0)[1] == 0

        def race(delay):
            threading.Thread(target=columns.copy).start()
            deadline = time.perf_counter() + delay
            while time.perf_counter() < deadline:
                pass
            return succeeds_in_child(columns.copy)

        # Each trial starts in a process that has not copied yet.
        assert all(succeeds_in_child(lambda: race(i * 3e-7)) for i in range(1500))
    """)


def test_an_interrupt_stops_work_on_a_new_array_but_not_copyto(run_python):
    run_python("""
        import signal
        import isthmus as ix

        def is_interrupted(work):
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            try:
                results.append(work())
                signal.pause()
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
