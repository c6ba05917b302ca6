"""The progress bar of a fit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from dcc._utils.progress import wants_progress
from dcc.engine.stages import Report

_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}"


@contextmanager
def progress_bar(title: str, progress: bool | None) -> Iterator[Callable[[Report], None]]:
    """Yields the function that moves the bar. It is plain text, which notebooks show without widgets."""
    disable = not wants_progress(progress)
    with tqdm(total=1.0, desc=title, bar_format=_FORMAT, disable=disable, miniters=0, smoothing=0.05) as bar:

        def show(report: Report) -> None:
            objective = "" if report.objective is None else f", objective {report.objective:.6g}"
            bar.set_postfix_str(report.stage + objective, refresh=report.is_start)
            bar.update(max(report.fraction - bar.n, 0))

        yield show
