"""Gradient boosting of the Cox partial likelihood (Ridgeway 1999)."""

from dataclasses import dataclass
from typing import Any, ClassVar

from coxbench.plugins.methods.screened import ScreenedTrees


@dataclass(kw_only=True, repr=False, eq=False)
class Boosting(ScreenedTrees):
    """scikit-survival's gradient-boosted trees, on the covariates and the best screened genes.

    Its score is calibrated like a forest's, since trees on screened genes overstate their log hazard ratios.

    n_estimators, learning_rate, max_depth, min_samples_leaf, subsample, max_features:
        as in `GradientBoostingSurvivalAnalysis`.
    """

    n_estimators: int = 100
    learning_rate: float = 0.1
    max_depth: int = 2
    min_samples_leaf: int = 10
    subsample: float = 0.5
    max_features: float | str | None = None

    search_space: ClassVar[dict[str, Any]] = {
        "n_genes": (5, 200, "log"),
        "learning_rate": (0.01, 0.5, "log"),
        "max_depth": (1, 4),
    }

    def trees(self) -> Any:
        from sksurv.ensemble import GradientBoostingSurvivalAnalysis

        return GradientBoostingSurvivalAnalysis(**self.tree_parameters())
