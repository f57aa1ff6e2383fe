"""Random survival forests (Ishwaran, Kogalur, Blackstone and Lauer 2008)."""

from dataclasses import dataclass
from typing import Any, ClassVar

from coxbench.plugins.methods.screened import ScreenedTrees


@dataclass(kw_only=True, repr=False, eq=False)
class Forest(ScreenedTrees):
    """scikit-survival's random survival forest, on the covariates and the best screened genes.

    n_estimators, min_samples_leaf, max_features, max_depth: as in `RandomSurvivalForest`.
    """

    n_estimators: int = 100
    min_samples_leaf: int = 10
    max_features: float | str | None = 0.33
    max_depth: int | None = None

    search_space: ClassVar[dict[str, Any]] = {
        "n_genes": (5, 200, "log"),
        "min_samples_leaf": (3, 30, "log"),
        "max_features": (0.1, 0.8),
    }

    def trees(self) -> Any:
        from sksurv.ensemble import RandomSurvivalForest

        return RandomSurvivalForest(**self.tree_parameters(), low_memory=True)
