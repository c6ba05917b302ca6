"""What the command was given. Each part runs in a process of its own, so it comes through the environment."""

import os
import shutil
import subprocess
from pathlib import Path

DATA = Path(os.environ.get("BENCHMARK_DATA", "."))
MOVIELENS = Path(os.environ.get("BENCHMARK_MOVIELENS", "."))
IS_TINY = bool(os.environ.get("BENCHMARK_TINY"))


def sized(full, tiny):
    return tiny if IS_TINY else full


def repeats(count):
    return range(sized(count, 1))


def cases(every):
    """A tiny run takes the first."""
    return list(every)[: sized(None, 1)]


def has_r_package(name):
    """Says so if not, and the peer is left out."""
    is_there = shutil.which("Rscript") and not subprocess.call(["Rscript", "-e", f"library({name})"])
    if not is_there:
        print(f"Left out: a peer that needs Rscript with {name}.")
    return is_there
