"""The progress bar of a fit."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event
from tqdm import tqdm

from dcc._utils.progress import wants_progress
from dcc.engine.stages import Report

_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
# Before this, the time so far is mostly that of starting up.
_FIRST_FORECAST = 0.05


class Forecast:
    """The time left, at the pace since the first fraction was seen. Compiling or loading kernels does not count."""

    def __init__(self, compiling: event.TimingListener) -> None:
        self._compiling, self._start = compiling, time.perf_counter()
        self._first: float | None = None

    def seconds_left(self, fraction: float) -> float | None:
        self._first = fraction if self._first is None else self._first
        if fraction - self._first < _FIRST_FORECAST:
            return None
        working = time.perf_counter() - self._start - (self._compiling.duration if self._compiling.done else 0)
        return max(working, 0) * (1 - fraction) / (fraction - self._first)


@contextmanager
def forecasting() -> Iterator[Forecast]:
    with event.install_listener("numba:compiler_lock", event.TimingListener()) as compiling:
        yield Forecast(compiling)


@contextmanager
def progress_bar(title: str, progress: bool | None) -> Iterator[Callable[[Report], None]]:
    """Yields the function that moves the bar. It is plain text, which notebooks show without widgets."""
    disable = not wants_progress(progress)
    with tqdm(total=1.0, desc=title, bar_format=_FORMAT, disable=disable, miniters=0) as bar, forecasting() as forecast:

        def show(report: Report) -> None:
            parts = [report.stage] + ([] if report.objective is None else [f"objective {report.objective:.6g}"])
            if (left := forecast.seconds_left(done := max(report.fraction, bar.n))) is not None:
                parts.insert(0, f"{tqdm.format_interval(left)} left")
            bar.set_postfix_str(", ".join(parts), refresh=False)
            if not bar.update(done - bar.n) and report.is_start:
                bar.refresh()

        yield show
