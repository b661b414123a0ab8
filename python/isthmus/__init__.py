"""Isthmus: any array to any library, layout and device, at the speed of the memory.

Importing it imports no array library, and starts no driver and no thread.
"""

# Each name here without an underscore is public. `make format` writes this module's stub.
# ruff: noqa: F401
import sys as _sys

from isthmus import _core, special
from isthmus._bridge import bridge
from isthmus._core import (
    Array,
    CopyRequiredError,
    DeferredIndexError,
    Device,
    Event,
    ExecutionPlacementError,
    Flags,
    Memory,
    MemoryStats,
    Queue,
)
from isthmus._exchange.collation import collate
from isthmus._exchange.crossing import Explanation, explain, to, tree_to
from isthmus._files import load, save
from isthmus._functions import methods as _methods
from isthmus._functions import namespace as _namespace
from isthmus._functions.composites import (
    allclose,
    diag,
    extract,
    isclose,
    place,
    put,
    swapaxes,
)
from isthmus._functions.inspection import finfo, iinfo
from isthmus._functions.namespace import __array_namespace_info__
from isthmus._functions.padding import pad
from isthmus._functions.statistics import bincount, median
from isthmus._fusion import fuse
from isthmus._peers import register_library
from isthmus._peers import registration as _registration
from isthmus._processes import share
from isthmus._runtime.contexts import device_context, pinned, profile
from isthmus._runtime.extensions import get_cmake_dir, get_include
from isthmus._runtime.kernel import Kernel

if not getattr(_sys, "_is_gil_enabled", lambda: True)():
    raise ImportError("Isthmus needs the GIL. Run Python without PYTHON_GIL=0 or -X gil=0.")

__version__ = "0.1.0"
__array_api_version__ = _namespace.VERSIONS[-1]
__getattr__ = _namespace.load_member
__dir__ = _namespace.list_members

e = 2.718281828459045
pi = 3.141592653589793
inf = float("inf")
nan = float("nan")
newaxis = None

globals().update(_core.NAMESPACES[""])
__all__ = _namespace.public_names(globals())
_registration.register()
