"""Whether someone is watching."""

import sys


def wants_progress(asked: bool | None) -> bool:
    """Unless the user says, bars show in terminals and notebooks, and stay out of logs."""
    return (sys.stderr.isatty() or "ipykernel" in sys.modules) if asked is None else bool(asked)
