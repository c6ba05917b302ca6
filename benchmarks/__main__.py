"""Print the figures of docs/benchmarks.md. The peers need `pip install ".[benchmark]"`."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.parts import PARTS

RUN_PART = "import pkgutil, sys; pkgutil.resolve_name(sys.argv[1])()"


def parse_arguments():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__, epilog=f"Parts: {', '.join(PARTS)}.")
    parser.add_argument("names", nargs="*", help="sections, such as groups, or parts; by default all, for hours")
    parser.add_argument("--data", type=Path, default=".", help="the folder of public data")
    parser.add_argument("--movielens", type=Path, default=".", help="a folder with ml-100k.inter, .user and .item")
    parser.add_argument("--tiny", action="store_true", help="only check that the parts run, on small generated data")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {*PARTS, *(name.partition(".")[0] for name in PARTS)}:
        parser.error(f"there is no section or part {min(unknown)}; --help lists them")
    return arguments


def succeeds(name, environment):
    """In a process of its own, since parts cap their memory and measure its peak."""
    print(f"\n== {name}", flush=True)
    start, command = time.perf_counter(), [sys.executable, "-W", "ignore::UserWarning", "-c", RUN_PART]
    code = subprocess.call([*command, f"benchmarks.{PARTS[name]}"], env=environment, cwd=Path(__file__).parents[1])
    print(f"({time.perf_counter() - start:.0f} s)", flush=True)
    return code == 0


def main():
    arguments = parse_arguments()
    names = [name for name in PARTS if not arguments.names or {name, name.partition(".")[0]} & set(arguments.names)]
    with tempfile.TemporaryDirectory() as folder:
        if arguments.tiny:
            from benchmarks.harness.stand_ins import write_stand_ins

            arguments.data = arguments.movielens = write_stand_ins(Path(folder))
        environment = os.environ | {
            "BENCHMARK_DATA": str(arguments.data.resolve()),
            "BENCHMARK_MOVIELENS": str(arguments.movielens.resolve()),
            "BENCHMARK_TINY": "yes" if arguments.tiny else "",
        }
        if failed := [name for name in names if not succeeds(name, environment)]:
            sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
