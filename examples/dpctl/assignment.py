"""Assignment between overlapping, strided views of different types, and from NumPy.

Usage: python assignment.py [filter string] [side of the matrix, which is even]
"""

import sys
import time
from collections.abc import Callable

import numpy as np

import isthmus as ix
import isthmus.dpctl.tensor as dpt

device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
side = int(sys.argv[2]) if len(sys.argv) > 2 else 4096

values = np.random.default_rng(0).integers(0, 1000, (side, side), dtype="i4")
integers = dpt.asarray(values, device=device)
floats = dpt.usm_ndarray(integers.shape, dtype="f4", buffer=integers)  # the same memory
expected = values.copy()

floats[::2, ::-1] = integers.mT[1::2]
expected.view("f4")[::2, ::-1] = values.T[1::2]
integers[1::2] = values.T[::2].astype("f8")
expected[1::2] = values.T[::2]
print(f"equal to NumPy's result: {np.array_equal(dpt.asnumpy(integers), expected)}")


def best_time(assign: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        assign()
        integers.sycl_queue.wait()
        return time.perf_counter() - start

    return min(once() for _ in range(5))


for name, source in {"an overlapping view": integers.mT, "NumPy": values.T}.items():
    assigned = best_time(lambda source=source: floats.__setitem__(..., source))
    copied = best_time(lambda source=source: ix.copyto(floats, source))
    print(f"from {name}: {assigned * 1e3:.2f} ms, and {copied * 1e3:.2f} ms by isthmus.copyto")
