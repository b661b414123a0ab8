import argparse

from isthmus.dpctl import lsplatform

parser = argparse.ArgumentParser(prog="python -m isthmus.dpctl", description="List the platforms.")
levels = parser.add_mutually_exclusive_group()
for level, flags in enumerate([("-s", "--summary"), ("-l", "--long-list"), ("-f", "--full-list")]):
    levels.add_argument(
        *flags, dest="level", action="store_const", const=level, help=f"lsplatform({level})"
    )
lsplatform(parser.parse_args().level or 0)
