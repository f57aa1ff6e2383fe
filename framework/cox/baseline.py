"""The baseline cumulative hazard, and survival curves from it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from coxbench.cox.algebra import Floats
from coxbench.cox.likelihood import risk_sets
from coxbench.errors import CoxbenchError, some

NO_STRATA = ""


@dataclass(frozen=True)
class Baseline:
    """For each stratum, the event times and the cumulative hazard there of a patient with η = 0."""

    curves: dict[str, tuple[Floats, Floats]]

    @classmethod
    def estimate(
        cls,
        time: Floats,
        event: ArrayLike,
        eta: Floats,
        strata: ArrayLike | None = None,
        ties: str = "breslow",
    ) -> "Baseline":
        """Breslow's estimator, with Efron's correction under Efron's ties."""
        labels = np.full(len(time), NO_STRATA) if strata is None else np.asarray(strata, dtype=str)
        curves = {}
        for label in np.unique(labels):
            sets = risk_sets(time, event, ties=ties, rows=np.flatnonzero(labels == label))
            log_totals = np.logaddexp.accumulate(np.append(-np.inf, eta[sets.order]))
            ends = np.flatnonzero(sets.closes)[::-1]
            tied = sets.closes[ends]
            # One term an event: the r-th of d tied ones sees the risk set less r/d of their weight.
            end, count, totals = np.repeat(ends + 1, tied), np.repeat(tied, tied), np.cumsum(tied)
            removed = (np.repeat(totals, tied) - np.arange(len(end)) - 1) / count * sets.efron
            remaining = 1 + removed * np.expm1(log_totals[end - count] - log_totals[end])
            hazard = np.cumsum(np.exp(np.minimum(-log_totals[end], 600)) / remaining)
            curves[str(label)] = (time[sets.order[ends]], hazard[totals - 1])
        return cls(curves)

    @property
    def times(self) -> Floats:
        return np.unique(np.concatenate([times for times, _ in self.curves.values()]))

    def survival(self, risk: ArrayLike, times: ArrayLike, strata: ArrayLike | None = None) -> Floats:
        """Patients × times: exp(−H₀(t)·exp(risk)), right-continuous and flat after the last event."""
        risk, times = np.asarray(risk, dtype=float), np.atleast_1d(np.asarray(times, dtype=float))
        if NO_STRATA in self.curves:
            strata = NO_STRATA
        if strata is None:
            raise CoxbenchError(f"The model is stratified: give each patient's stratum ({some(self.curves)}).")
        labels = np.broadcast_to(np.asarray(strata, dtype=str), risk.shape)
        hazard = np.empty((len(risk), len(times)))
        for label in np.unique(labels):
            if label not in self.curves:
                raise CoxbenchError(
                    f"The model has no baseline hazard for the stratum '{label}', only for {some(self.curves)}."
                )
            knots, values = self.curves[label]
            hazard[labels == label] = np.append(0.0, values)[np.searchsorted(knots, times, side="right")]
        with np.errstate(over="ignore"):
            return np.exp(-hazard * np.exp(np.minimum(risk, 600))[:, None])

    def to_dict(self) -> dict[str, Any]:
        return {label: {"time": t.tolist(), "hazard": h.tolist()} for label, (t, h) in self.curves.items()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Baseline":
        return cls({label: (np.array(c["time"], float), np.array(c["hazard"], float)) for label, c in stored.items()})
