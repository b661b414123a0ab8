"""Where NVIDIA's wheels put their libraries. The driver looks in the usual places itself."""

import importlib
import sys
from pathlib import Path


def find(name: str) -> str | None:
    """The path of a library such as "nvrtc", or None."""
    try:
        pathfinder = importlib.import_module("cuda.pathfinder")
        path = pathfinder.load_nvidia_dynamic_lib(name).abs_path
    except (ImportError, RuntimeError):
        path = None
    if path:
        return str(path)
    # PyTorch installs the wheels, though not always the finder.
    for folder in sys.path:
        if found := sorted(Path(folder).glob(f"nvidia/*/lib/lib{name}.so.*")):
            return str(found[-1])
    return None
