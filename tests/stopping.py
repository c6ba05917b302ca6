"""Observers that interrupt a fit."""

from concurrent.futures import CancelledError


def stop(report):
    """After the next step."""
    if not report.is_start:
        raise CancelledError
