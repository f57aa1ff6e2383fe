"""What every fit ends as: a preparation, a predictor on its output, and a baseline hazard."""

from dataclasses import KW_ONLY, dataclass, field
from functools import reduce
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from coxbench.cox.algebra import Floats
from coxbench.cox.baseline import Baseline
from coxbench.models.clinical.encoding import ClinicalEncoding
from coxbench.models.preparation import GeneScaling


class Predictor(Protocol):
    """From prepared clinical variables and genes, each × patients, to a log hazard ratio."""

    def __call__(self, z: Floats, genes: Floats) -> Floats: ...


@dataclass(frozen=True)
class Linear:
    gamma: Floats
    beta: Floats

    def __call__(self, z: Floats, genes: Floats) -> Floats:
        return self.gamma @ z + self.beta @ genes


@dataclass(frozen=True)
class Learned:
    """What a method learns from a `Training`.

    complexity: the values that it used, by name. `separation` says that a diverging fit was given a prior.
    cv_results, trials, pathways: its candidates, Optuna's trials and its ranked gene sets, if it has any.
    held_out_risk: out-of-fold scores of the training patients, where its own are too spread out for a baseline hazard.
    loadings: components × genes, if it has leading components to show.
    details: anything else to show. Each becomes an attribute of the estimator, and the framework reads none.
    """

    predictor: Predictor
    complexity: dict[str, float] = field(default_factory=dict)
    separation: bool = False
    _: KW_ONLY
    cv_results: pd.DataFrame | None = None
    trials: pd.DataFrame | None = None
    pathways: pd.DataFrame | None = None
    held_out_risk: Floats | None = None
    loadings: Floats | None = None
    details: dict[str, object] = field(default_factory=dict)


class Forecast(NamedTuple):
    """Some patients' probabilities, each patients × times. The lists have the event, and then any competing one."""

    baselines: list[Baseline]
    risks: list[Floats]
    strata: ArrayLike | None

    def survival(self, times: ArrayLike) -> Floats:
        """Of no event of either kind."""
        pairs = zip(self.baselines, self.risks, strict=True)
        return reduce(np.multiply, (baseline.survival(risk, times, self.strata) for baseline, risk in pairs))

    def incidence(self, times: ArrayLike) -> Floats:
        if len(self.risks) == 1:
            return 1 - self.survival(times)
        return self.baselines[0].incidence(self.risks[0], self.baselines[1], self.risks[1], times, self.strata)


@dataclass(frozen=True)
class RiskModel:
    """All that prediction needs. A risk of 0 is the average training patient's. `competing` models a rival event."""

    encoding: ClinicalEncoding
    scaling: GeneScaling  # of a linear model: only the genes that have a weight
    predictor: Predictor
    baseline: Baseline
    competing: RiskModel | None = None

    @property
    def causes(self) -> list[RiskModel]:
        return [self, self.competing] if self.competing else [self]

    def forecast(self, table: pd.DataFrame, strata: ArrayLike | None) -> Forecast:
        return Forecast([model.baseline for model in self.causes], [model.risk(table) for model in self.causes], strata)

    def risk(self, table: pd.DataFrame) -> Floats:
        return self.predictor(self.encoding.apply(table), self.scaling.apply(table))


def coefficients(predictor: Linear, encoding: ClinicalEncoding, scaling: GeneScaling) -> pd.Series:
    """Log hazard ratios for one unit of each input, by name."""
    values = np.concatenate([predictor.gamma / encoding.scale, predictor.beta / scaling.scale])
    names = pd.Index(encoding.names).append(scaling.names) if encoding.names else scaling.names
    return pd.Series(values, index=names, name="coef")
