"""The `isthmus` command."""

import argparse
import json
from collections.abc import Sequence

import isthmus
from isthmus import _core

_FIELDS = (
    "filter_string",
    "backend",
    "type",
    "index",
    "name",
    "driver_version",
    "memory_bytes",
    "compute_units",
)


def _print_devices(as_json: bool) -> None:
    devices = isthmus.devices()
    if as_json:
        print(json.dumps([{key: getattr(d, key) for key in _FIELDS} for d in devices], indent=2))
        return
    for device in devices:
        detail = (
            f"{isthmus.get_num_threads()} threads, {_core.instruction_set()}"
            if device.backend == "host"
            else f"{device.compute_units} compute units, driver {device.driver_version}"
        )
        memory = f"{device.memory_bytes / 2**30:.1f} GiB"
        print(f"{device.filter_string:<14} {device.name} ({memory}, {detail})")
    for backend, reason in _core.missing_backends().items():
        print(f"{backend:<14} unavailable: {reason}")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="isthmus", description="Isthmus, the array runtime.")
    parser.add_argument("--version", action="version", version=isthmus.__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    devices = commands.add_parser(
        "devices", help="list the devices, and say why others are missing"
    )
    devices.add_argument("--json", action="store_true", help="print a JSON list of the devices")
    options = parser.parse_args(arguments)
    try:
        _print_devices(options.json)
    except (ValueError, RuntimeError) as error:
        parser.exit(1, f"isthmus: {error}\n")
    return 0
