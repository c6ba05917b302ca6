"""How long a chain runs, and which of its sweeps are kept."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from dcc._utils.errors import InputError
from dcc.engine.stages import Report

T = TypeVar("T")
MOST_SAMPLES = 100
_SAMPLE_BYTES = 2**28


@dataclass(frozen=True)
class Schedule:
    """Sweeps count from 1. `n_samples` of those after `burn_in` are kept, evenly spaced and ending on the last."""

    n_sweeps: int
    burn_in: int
    n_samples: int
    # Sweeps between splits and merges, where that does not follow from the length of burn-in.
    interval: int | None = None
    # Whether its length was chosen because the chain had settled.
    is_converged: bool = False

    @classmethod
    def of(
        cls, max_iter: int | None, burn_in: int | None, n_samples: int | None, usual_sweeps: int, sample_bytes: int
    ) -> "Schedule":
        if burn_in is None:
            burn_in = usual_sweeps // 2 if max_iter is None else max(min(max_iter // 2, max_iter - (n_samples or 1)), 0)
        n_sweeps = max_iter or burn_in + max(usual_sweeps // 2, n_samples or 0)
        if n_sweeps - burn_in < (n_samples or 1):
            raise InputError(
                f"max_iter={n_sweeps} leaves no room for burn_in={burn_in} and {n_samples or 1} sample(s). "
                "Raise max_iter, or lower the others."
            )
        affordable = int(np.clip(_SAMPLE_BYTES // sample_bytes, 2, MOST_SAMPLES))
        return cls(n_sweeps, burn_in, n_samples or min(affordable, n_sweeps - burn_in))

    def shortened(self, burn_in: int, n_more: int, is_converged: bool) -> "Schedule":
        """With `n_more` sweeps after `burn_in`, or as many as this one has."""
        n_more = min(n_more, self.n_sweeps - self.burn_in)
        return Schedule(burn_in + n_more, burn_in, min(self.n_samples, n_more), is_converged=is_converged)

    def is_kept(self, sweep: int) -> bool:
        done, span = sweep - self.burn_in, self.n_sweeps - self.burn_in
        return done > 0 and done * self.n_samples // span > (done - 1) * self.n_samples // span

    def best_so_far(self, sweep: int, latest: tuple[T, float], best: tuple[T, float]) -> tuple[T, float]:
        """Of two states with their objectives. None from burn-in counts."""
        return latest if sweep > self.burn_in and latest[1] > best[1] else best

    def report(self, sweep: int, objective: float, **details: float) -> Report:
        stage = "burn-in" if sweep <= self.burn_in else "sampling"
        return Report(
            stage, objective, sweep / self.n_sweeps, details, "converged" if self.is_converged else "sweep limit"
        )


def potential_scale_reduction(traces: list[np.ndarray]) -> float:
    """Split R-hat: near 1 when the halves of all chains wander over the same values. NaN if they are too short."""
    half = min(map(len, traces)) // 2
    if half < 2:
        return np.nan
    halves = np.array([part for trace in traces for part in (trace[:half], trace[-half:])])
    # A chain that has settled on one state differs from its twin by rounding only.
    within = halves.var(axis=1, ddof=1).mean() + 0.01
    return float(np.sqrt(1 + halves.mean(axis=1).var(ddof=1) / within))
