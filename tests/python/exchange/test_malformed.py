"""A description that cannot be true is refused before any memory is read."""

import numpy as np
import pytest
from producers import FRESH, HandMade, OnlyInterface, capsule_name

import isthmus as ix


@pytest.mark.parametrize(
    ("fields", "error", "cause"),
    [
        ({"major": 2}, BufferError, "DLPack 2"),
        ({"ndim": -1}, ValueError, "dimensions"),
        ({"ndim": 65}, ValueError, "dimensions"),
        ({"shape": None, "ndim": 1}, ValueError, "shape pointer is null"),
        ({"shape": (-1,)}, ValueError, "negative"),
        ({"shape": (2**40, 2**40)}, ValueError, "too big"),
        ({"strides": (2**62,)}, ValueError, "stride"),
        ({"shape": (2**20,), "strides": (-(2**40),)}, ValueError, "address space"),
        ({"byte_offset": 2**64 - 4}, ValueError, "address space"),
        ({"data": None}, ValueError, "null"),
        ({"data": None, "byte_offset": 4096}, ValueError, "null"),
        ({"lanes": 4}, BufferError, "4 lanes"),
        ({"code": 17, "bits": 4}, BufferError, "4 bits"),
        ({"code": 3, "bits": 64}, BufferError, "code 3"),
        ({"device_type": 8}, BufferError, r"device \(8, 0\)"),
        ({"device_type": 2, "device_id": 99}, BufferError, "CUDA|device"),
    ],
    ids=str,
)
def test_a_bad_tensor_is_left_untouched(a, fields, error, cause):
    tensor = HandMade(a, **{"shape": (10,), **fields})
    for entry in (ix.asarray, ix.from_dlpack, lambda t: ix.copyto(np.zeros(10), t)):
        with pytest.raises(error, match=cause):
            entry(tensor)
    assert capsule_name(tensor.capsule) == FRESH
    assert tensor.deletions == 0


def test_a_host_pointer_that_claims_to_be_on_a_device(a, discrete_gpu):
    device_type, device_id = ix.empty(1, device=discrete_gpu).__dlpack_device__()
    with pytest.raises(ValueError, match="not memory that the"):
        ix.from_dlpack(HandMade(a, (10,), device_type=device_type, device_id=device_id))


@pytest.mark.parametrize(
    ("changes", "error", "cause"),
    [
        ({"shape": None}, ValueError, "no 'shape'"),
        ({"shape": 10}, ValueError, "not a tuple"),
        ({"shape": (2.5,)}, TypeError, "integers"),
        ({"shape": (2**70,)}, ValueError, "64 bits"),
        ({"shape": (1,) * 65}, ValueError, "64 dimensions"),
        ({"strides": (4,)}, ValueError, "strides"),
        ({"typestr": "<f3"}, TypeError, "no type"),
        ({"typestr": ""}, TypeError, "no type"),
        ({"typestr": 4}, TypeError, "string"),
        ({"data": (0, False)}, ValueError, "null"),
        ({"data": (1,)}, ValueError, "address"),
        ({"data": "text"}, ValueError, "neither"),
        ({"data": bytes(39)}, ValueError, "39 bytes"),
        ({"data": bytes(40), "offset": 4}, ValueError, "40 bytes"),
        ({"data": bytes(40), "strides": (-20, 4)}, ValueError, "40 bytes"),
        ({"offset": 4}, ValueError, "offset"),
        ({"mask": np.ones(1)}, ValueError, "mask"),
        ({"version": 1}, BufferError, "version"),
    ],
    ids=str,
)
def test_a_bad_interface(a, changes, error, cause):
    with pytest.raises(error, match=cause):
        ix.asarray(OnlyInterface(a, **changes))


@pytest.mark.parametrize("error", [AttributeError, TypeError, BufferError])
def test_a_refusal_moves_on_to_the_next_protocol(a, error):
    class Refuses:
        def __dlpack__(self, **_):
            raise error("not this way")

    class HasAnother(Refuses, OnlyInterface):
        pass

    assert ix.asarray(HasAnother(a)).tolist() == a.tolist()
    with pytest.raises(error, match="not this way"):
        ix.asarray(Refuses())


@pytest.mark.parametrize("error", [RuntimeError, MemoryError, KeyboardInterrupt])
def test_any_other_error_is_passed_on(a, error):
    class Fails(OnlyInterface):
        def __dlpack__(self, **_):
            raise error

    with pytest.raises(error):
        ix.asarray(Fails(a))


@pytest.mark.parametrize(
    "method", ["__dlpack__", "__array__", "__arrow_c_array__", "__arrow_c_stream__"]
)
def test_a_protocol_that_returns_nonsense(method):
    producer = type("Producer", (), {method: lambda self, **_: 42})
    with pytest.raises((TypeError, ValueError), match="42|int"):
        ix.asarray(producer())


def test_from_dlpack_takes_only_dlpack():
    with pytest.raises(AttributeError, match="__dlpack__"):
        ix.from_dlpack([1, 2])


def test_bad_export_requests(device):
    x = ix.zeros(2, device=device)
    with pytest.raises(ValueError, match="stream"):
        x.__dlpack__(stream=0)
    with pytest.raises(BufferError, match="device"):
        x.__dlpack__(dl_device=(8, 0))
    with pytest.raises(TypeError, match="max_version"):
        x.__dlpack__(max_version=1)


def test_a_failed_copy_leaves_the_destination_alone(device):
    dst = ix.ones((2, 3), dtype="uint8", device=device)
    for src, error in (
        (np.zeros(4, "uint8"), ValueError),
        (np.zeros(3), TypeError),
        (1.5, TypeError),
        (300, OverflowError),
        ([[0, 0, 0], [0, 0, "x"]], TypeError),
    ):
        with pytest.raises(error):
            ix.copyto(dst, src)
    with pytest.raises(OverflowError):
        dst[...] = [[0, 0, 0], [0, 0, 300]]
    with pytest.raises(TypeError, match="list of sources"):
        ix.copyto([0], 1)
    assert dst.tolist() == [[1] * 3] * 2
