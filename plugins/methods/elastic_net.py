"""The elastic net (Zou and Hastie 2005)."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real

from coxbench import CoxbenchError
from coxbench.extend import Axis, Fold, LassoPath, Learned, ModelPath, Training, parameters, solver_tolerance
from coxbench.plugins.methods.lasso import Lasso


@parameters
class ElasticNet(Lasso):
    """The lasso mixed with ridge, so that correlated genes are kept together.

    It minimises −l/n + penalty·(l1_ratio·‖β‖₁ + (1 − l1_ratio)/2·‖β‖²).

    l1_ratio: above 0 and at most 1, which is the lasso. It is not tuned.
    """

    l1_ratio: float = 0.5

    def learn(self, training: Training) -> Learned:
        if not isinstance(self.l1_ratio, Real) or not 0 < self.l1_ratio <= 1:
            raise CoxbenchError(f"l1_ratio={self.l1_ratio!r} must be above 0 and at most 1. For 0, use ridge.")
        return super().learn(training)

    def axes(self, training: Training) -> list[Axis]:
        (axis,) = super().axes(training)
        values, extension = ([value / self.l1_ratio for value in part] for part in (axis.values, axis.extension))
        return [replace(axis, values=values, extension=extension)]

    def path(self, folds: Sequence[Fold], final: bool) -> ModelPath:
        return LassoPath(folds, solver_tolerance(final), l1_ratio=self.l1_ratio)
