"""Ridge regression (Verweij and van Houwelingen 1994)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from coxbench.extend import (
    Amount,
    Axis,
    Fold,
    Kind,
    ModelPath,
    PathMethod,
    RidgePath,
    Training,
    parameters,
    solver_tolerance,
)


@parameters
class Ridge(PathMethod):
    """Uses all genes, and shrinks their weights towards 0.

    It maximises l − (penalty/2)‖β‖².

    penalty: on the scaled genes; tuned over 30 values and "no genes" (inf) when None.
    """

    penalty: Amount = None

    complexities: ClassVar[dict[str, Kind]] = {"penalty": Kind.PENALTY}
    traits = replace(PathMethod.traits, by_block=True)

    def axes(self, training: Training) -> list[Axis]:
        # At this penalty the genes have about one degree of freedom.
        information = training.genes.rotation.squares.sum() * training.events / training.genes.patients
        penalties = (3 * information * 1e-4 ** (np.arange(50) / 29)).tolist()
        return [Axis("penalty", penalties[:30], penalties[30:], smooth=True)]

    def path(self, folds: Sequence[Fold], final: bool) -> ModelPath:
        return RidgePath(folds, solver_tolerance(final))
