"""On a device an index out of range raises at the next wait: once, and at no other place."""

import gc
import threading

import numpy as np
import pytest
from checks import assert_equal, values

import isthmus as ix

WAITS = {
    "export": lambda x: values(x),
    "copy": lambda x: ix.copyto(np.empty(x.shape, "int32"), x),
    "tolist": lambda x: x.tolist(),
    "scalar": lambda x: int(x[0]),
    "synchronize all": lambda x: ix.synchronize(),
    "synchronize device": lambda x: ix.synchronize(x.device),
    "synchronize queue": lambda x: ix.synchronize(x.queue),
    "synchronize array": lambda x: ix.synchronize(x),
    "queue": lambda x: x.queue.wait(),
    "event": lambda x: x.queue.record().wait(),
}


@pytest.fixture
def x(gpu):
    yield ix.arange(10, dtype="int32", device=gpu)
    ix.synchronize()  # raises if a test has left an error behind


def on(x, indices, dtype="int64"):
    return ix.asarray(np.array(indices, dtype), device=x.device)


@pytest.mark.parametrize("wait", WAITS.values(), ids=WAITS)
def test_each_wait_raises_once(x, wait):
    taken = x[on(x, [3, 12, -1])]
    with pytest.raises(IndexError, match="index 12 .* length 10"):
        wait(taken)
    wait(taken)
    assert_equal(taken, [3, 9, 9], "int32")


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_the_farthest_indices_are_clamped(x, dtype):
    limits = np.iinfo(dtype)
    taken = x[on(x, [limits.min, -11, -10, 9, 10, limits.max], dtype)]
    with pytest.raises(IndexError, match="out of bounds"):
        ix.synchronize(x)
    assert_equal(taken, [0, 0, 0, 9, 9, 9], "int32")


def test_memory_that_the_host_can_reach_raises_on_export(gpu, usm_type):
    x = ix.arange(10, dtype="int32", device=gpu, usm_type=usm_type)
    taken = ix.take(x, ix.asarray([10], device=gpu, usm_type=usm_type))
    with pytest.raises(IndexError, match="index 10"):
        values(taken)
    assert_equal(taken, [9], "int32")


@pytest.mark.parametrize("count", [7, 5000], ids=["one group", "several"])
def test_one_bad_index_stops_the_whole_assignment(x, count):
    indices = np.arange(count) % 10
    indices[-1] = -11
    x[on(x, indices)] = 77
    with pytest.raises(IndexError, match="index -11 .* length 10"):
        ix.synchronize(x)
    assert_equal(x, np.arange(10), "int32")
    x[on(x, [4])] = 77
    assert int(x[4]) == 77


def test_an_error_outlives_its_arrays_queue_and_many_later_lookups(x):
    good = on(x, [1])
    side = x.to_device(ix.Queue(x.device))
    side[on(side, [10])]
    del side
    gc.collect()
    ix.empty_cache()
    for _ in range(1100):
        x[good]
    with pytest.raises(IndexError, match="index 10"):
        ix.synchronize(x.device)


def test_the_first_of_several_errors_stands_for_all(x):
    first, second = on(x, [20]), on(x, [30])
    x[first], x[second]
    with pytest.raises(IndexError, match="index 20"):
        ix.synchronize(x)


def test_an_event_raises_while_later_work_is_pending(x):
    good = on(x, [1])
    x[on(x, [10])]
    event = x.queue.record()
    x[good]
    with pytest.raises(IndexError, match="index 10"):
        event.wait()


def test_an_error_follows_its_values_to_another_queue(x):
    side = x.to_device(ix.Queue(x.device))
    total = x[:1] + side[on(side, [10])]
    with pytest.raises(IndexError, match="index 10"):
        values(total)


def test_one_of_the_threads_that_wait_gets_the_error(x):
    x[on(x, [10] * 5000)]
    errors = []

    def wait():
        try:
            x.queue.wait()
        except IndexError as error:
            errors.append(error)

    threads = [threading.Thread(target=wait) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(errors) == 1
