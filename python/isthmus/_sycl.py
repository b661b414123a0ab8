"""The SYCL plugin, and the objects that stand for SYCL queues and contexts."""

import importlib.util


def find_plugin() -> str | None:
    """The path of the driver in the isthmus-sycl wheel, if that is installed."""
    if importlib.util.find_spec("isthmus_sycl") is None:
        return None
    return str(importlib.import_module("isthmus_sycl").driver_path())
