"""What a saved model holds. Nothing here needs scikit-learn or MLflow."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coxbench.cox.algebra import Floats
from coxbench.data.outcome import Outcome, of_competing
from coxbench.data.read.assemble import Patients, patients_from_frames
from coxbench.data.schema import Recipe
from coxbench.final.checks.overlap import Fingerprint
from coxbench.final.checks.scale import ExpressionScale
from coxbench.final.pooling import pooled_baseline
from coxbench.models.fitted import Linear, RiskModel, coefficients

_GROUP_NAMES = {0: ["all"], 1: ["low", "high"], 2: ["low", "medium", "high"]}


@dataclass(frozen=True, kw_only=True)
class Origin:
    """How a model was fitted, and on how much. `follow_up` is the longest, in `time_unit`.

    outcome: which of the fields `entry` and `competing` the training outcome had.
    """

    label: str
    method: str
    settings: dict[str, Any]
    complexity: dict[str, float]
    separation: bool
    ties: str
    cohort: str
    patients: int
    events: int
    follow_up: float
    time_unit: str | None
    version: str
    outcome: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class FinalModel:
    """A linear Cox model, with what it takes to check new patients and to validate it.

    clinical: the model without genes that a validation compares it with, if the cohort had covariates.
    horizons: the default times of survival probabilities.
    cuts: the risk scores that part the training patients into thirds.
    scales: of expression, and of each further block or score that it reads.
    development: for its report, the training patients' flow and characteristics, and the hazard ratios.
    fingerprint: what recognises the training patients; None for a model that came without that file.
    """

    origin: Origin
    risk_model: RiskModel
    clinical: RiskModel | None
    recipe: Recipe
    horizons: list[float]
    cuts: list[float]
    scales: dict[str, ExpressionScale]
    fingerprint: Fingerprint | None
    development: dict[str, Any] = field(default_factory=dict)

    @property
    def coef(self) -> pd.Series:
        """Log hazard ratios for one unit of each covariate, and of each gene that has a weight."""
        return coefficients(linear_part(self.risk_model), self.risk_model.encoding, self.risk_model.scaling)

    @property
    def features(self) -> list[str]:
        """The columns that it reads, beside the covariates."""
        return features_of(self.risk_model)

    @property
    def deviations(self) -> pd.Series:
        """Each feature's, in training."""
        return pd.concat(pd.Series(scale.deviation, scale.columns) for scale in self.scales.values() if scale.columns)

    @property
    def covariates(self) -> list[str]:
        return list(self.risk_model.encoding.levels)

    @property
    def strata(self) -> list[str]:
        """Those that have a baseline hazard."""
        baseline = self.risk_model.baseline
        return list(baseline.curves) if baseline.stratified else []

    @property
    def group_names(self) -> list[str]:
        return _GROUP_NAMES[len(self.cuts)]

    @property
    def scoring_recipe(self) -> Recipe:
        """Without the covariates that only the clinical model needs."""
        levels = self.recipe.get("covariates", {})
        return {**self.recipe, "covariates": {name: levels[name] for name in self.covariates}}

    def pooled(self, y: Outcome | None = None) -> FinalModel:
        """With baseline hazards that give away no patient's time. `y` is the training outcome, if it is at hand."""

        def pool(model: RiskModel, y: Outcome | None = y) -> RiskModel:
            baseline = pooled_baseline(model.baseline, y, self.horizons, self.origin.time_unit)
            competing = model.competing and pool(model.competing, None if y is None else of_competing(y))
            return replace(model, baseline=baseline, competing=competing)

        if self.risk_model.baseline.pooled:
            return self
        return replace(self, risk_model=pool(self.risk_model), clinical=self.clinical and pool(self.clinical))

    def risk_groups(self, risk: Floats) -> NDArray[np.str_]:
        return np.array(self.group_names)[np.searchsorted(self.cuts, risk)]

    def read(self, expression: pd.DataFrame | None, clinical: pd.DataFrame | None = None, **options: Any) -> Patients:
        """Join and transform new patients' tables as the training cohort's were. Options are those of `files`."""
        return patients_from_frames(
            expression, clinical, recipe=self.scoring_recipe, known_genes=self.features, **options
        )

    def __repr__(self) -> str:
        origin, genes = self.origin, len(self.risk_model.scaling.names)
        return f"<FinalModel {origin.label}: {genes:,} genes, from {origin.patients:,} patients of {origin.cohort}>"


def features_of(model: RiskModel) -> list[str]:
    return list(dict.fromkeys(name for cause in model.causes for name in cause.scaling.columns.tolist()))


def linear_part(model: RiskModel) -> Linear:
    assert isinstance(model.predictor, Linear)
    return model.predictor


def gene_score(model: RiskModel, table: pd.DataFrame) -> Floats:
    """The genes' share of the risk score."""
    return linear_part(model).beta @ model.scaling.apply(table)


def thirds(risk: Floats) -> list[float]:
    """Cuts that lie midway between distinct scores, so that rounding moves nobody across one."""
    scores, counts = np.unique(risk.round(9), return_counts=True)
    if len(scores) == 1:
        return []
    below = counts.cumsum()[:-1] / len(risk)
    gaps = sorted({int(np.abs(below - share).argmin()) for share in (1 / 3, 2 / 3)})
    return [float(scores[gap] + scores[gap + 1]) / 2 for gap in gaps]
