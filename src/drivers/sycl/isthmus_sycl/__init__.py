"""The SYCL driver of Isthmus. Importing this loads no library.

A wheel cannot register Intel's CPU runtime with OpenCL's loader, which reads its list once, when
any library first asks for devices. So a .pth file imports this module as Python starts.
"""

import os

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_CPU_RUNTIME = "libintelocl.so"


def driver_path() -> str:
    return os.path.join(_FOLDER, "libisthmus_sycl.so")


def _registered_runtimes() -> str:
    vendors = os.environ.get("OCL_ICD_VENDORS", "/etc/OpenCL/vendors")
    names = []
    try:
        for entry in os.listdir(vendors):
            with open(os.path.join(vendors, entry), errors="replace") as file:
                names.append(file.readline().strip())
    except OSError:
        pass
    return ":".join(name for name in names if not os.path.isabs(name) or os.path.exists(name))


def _register_cpu_runtime() -> None:
    runtime = os.path.normpath(os.path.join(_FOLDER, "../../..", _CPU_RUNTIME))
    listed = os.environ.get("OCL_ICD_FILENAMES", "")
    # A second copy would list the CPU twice.
    if os.path.exists(runtime) and _CPU_RUNTIME not in listed + _registered_runtimes():
        os.environ["OCL_ICD_FILENAMES"] = f"{listed}:{runtime}" if listed else runtime


_register_cpu_runtime()
