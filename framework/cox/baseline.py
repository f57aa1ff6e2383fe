"""The baseline cumulative hazard, and survival and incidence from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coxbench.cox.algebra import Floats, Indices, kernel
from coxbench.cox.risk_sets import Events, RiskSets, by_stratum
from coxbench.errors import CoxbenchError, Undefined, some

NO_STRATA = ""  # the label of the one curve of a model without strata


@dataclass(frozen=True)
class Baseline:
    """For each stratum, times and the cumulative hazard there of a patient with η = 0.

    The hazard steps up at each event time or, if it is `pooled`, runs straight from one time to the next.
    """

    curves: dict[str, tuple[Floats, Floats]]
    stratified: bool = False
    pooled: bool = False

    @classmethod
    def estimate(cls, sets: RiskSets, eta: Floats, strata: NDArray[np.str_] | None = None) -> Baseline:
        """Breslow's estimator, with Efron's correction under Efron's ties. `strata` are the labels behind `sets`."""
        curves = {}
        for own in by_stratum(sets):
            log_weights = eta[own.order] + own.offset
            peak, events = log_weights.max(), Events(own)
            totals = np.maximum(events.sums(np.exp(log_weights - peak)), 1e-300)
            hazard = np.exp(np.minimum(-np.log(totals[::-1]) - peak, 600)).cumsum()
            times, tied = own.time[own.closes > 0][::-1], own.closes[own.closes > 0][::-1]
            curves[NO_STRATA if strata is None else str(strata[own.order[0]])] = times, hazard[tied.cumsum() - 1]
        return cls(curves, stratified=strata is not None)

    @property
    def times(self) -> Floats:
        return np.unique(np.concatenate([times for times, _ in self.curves.values()]))

    def hazard(self, stratum: str, times: Floats) -> Floats:
        knots, values = self.curves[stratum]
        if self.pooled:
            return np.interp(times, np.append(0.0, knots), np.append(0.0, values))
        return np.append(0.0, values)[np.searchsorted(knots, times, side="right")]

    def _strata(self, risk: Floats, strata: ArrayLike | None) -> Iterator[tuple[str, NDArray[np.bool_]]]:
        """Each stratum with its patients."""
        if not self.stratified:
            strata = NO_STRATA
        if strata is None:
            raise CoxbenchError(f"The model is stratified: give each patient's stratum ({some(self.curves)}).")
        labels = np.broadcast_to(np.asarray(strata, dtype=str), risk.shape)
        for label in np.unique(labels):
            if label not in self.curves:
                raise Undefined(
                    f"The model has no baseline hazard for the stratum '{label}', only for {some(self.curves)}."
                )
            yield label, labels == label

    def survival(self, risk: ArrayLike, times: ArrayLike, strata: ArrayLike | None = None) -> Floats:
        """Patients × times: exp(−H₀(t)·exp(risk)), right-continuous and flat after the last event."""
        risk, times = np.asarray(risk, dtype=float), np.atleast_1d(np.asarray(times, dtype=float))
        hazard = np.empty((len(risk), len(times)))
        for label, own in self._strata(risk, strata):
            hazard[own] = self.hazard(label, times)
        with np.errstate(over="ignore"):
            return np.exp(-hazard * np.exp(np.minimum(risk, 600))[:, None])

    def incidence(
        self, risk: Floats, rival: Baseline, rival_risk: Floats, times: ArrayLike, strata: ArrayLike | None = None
    ) -> Floats:
        """Patients × times: the chance of this event by each time, where a `rival` event can come first.

        Those who leave in a step are shared between the causes as their hazards are, as in R's survfit.
        """
        times = np.atleast_1d(np.asarray(times, dtype=float))
        found, ratios = np.empty((len(risk), len(times))), np.exp(np.minimum([risk, rival_risk], 300))
        for label, own in self._strata(risk, strata):
            causes = [baseline for baseline in (self, rival) if label in baseline.curves]
            grid = np.unique(np.concatenate([times, *(baseline.curves[label][0] for baseline in causes)]))
            grid, steps = grid[grid <= times.max()], np.zeros((2, (grid <= times.max()).sum()))
            steps[: len(causes)] = [np.diff(baseline.hazard(label, grid), prepend=0) for baseline in causes]
            wanted, columns = np.unique(grid.searchsorted(times), return_inverse=True)
            found[own] = _incidence(steps, np.ascontiguousarray(ratios[:, own]), wanted)[:, columns]
        return found

    def to_dict(self) -> dict[str, Any]:
        marks = {name: True for name in ("stratified", "pooled") if getattr(self, name)}
        return {label: {"time": t.tolist(), "hazard": h.tolist(), **marks} for label, (t, h) in self.curves.items()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Baseline:
        curves = {label: (np.array(c["time"], float), np.array(c["hazard"], float)) for label, c in stored.items()}
        stratified, pooled = (any(c.get(name) for c in stored.values()) for name in ("stratified", "pooled"))
        return cls(curves, stratified or list(curves) != [NO_STRATA], pooled)


@kernel
def _incidence(steps: Floats, ratios: Floats, wanted: Indices) -> Floats:
    """`steps` is causes × times and `ratios` is causes × patients. Returns patients × the `wanted` times."""
    found = np.empty((ratios.shape[1], len(wanted)))
    for patient in range(len(found)):
        free, incidence, column = 1.0, 0.0, 0
        for step in range(steps.shape[1]):
            own = steps[0, step] * ratios[0, patient]
            both = own + steps[1, step] * ratios[1, patient]
            if both > 0.0:
                leaving = -free * np.expm1(-both)
                free, incidence = free - leaving, incidence + leaving * own / both
            if step == wanted[column]:
                found[patient, column], column = min(incidence, 1.0), column + 1
    return found
