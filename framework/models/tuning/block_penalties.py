"""Chooses a penalty for each omics block by cross-validation. An infinite one leaves the block out.

Each block is tuned alone, which sets the ratios of their penalties, as in the adaptive IPF-lasso (Boulesteix et al.
2017). From the best block on, each other joins if the two together, tuned again, do better.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from coxbench.cox.algebra import Indices
from coxbench.models.training import Training
from coxbench.models.tuning.grid import Candidate, Complexity, best_of

_AROUND = (2.0, 1.5, 1.2, 1.0, 0.8)  # blocks that overlap need more shrinkage together than apart


@dataclass(frozen=True)
class Blend:
    """Some blocks under their penalty `factors`, and the candidates for the penalty that multiplies those."""

    factors: dict[str, float]
    training: Training
    genes: Indices
    candidates: list[Candidate]

    @property
    def best(self) -> Candidate:
        return best_of(self.candidates)

    def penalties(self, candidate: Candidate, whole: Training, name: str) -> Complexity:
        return {
            f"{name}_{block}": candidate.complexity[name] * self.factors.get(block, np.inf) for block in whole.blocks
        }


def choose_blocks(
    training: Training, name: str, tune: Callable[[Training, list[float]], list[Candidate]]
) -> tuple[Blend, pd.DataFrame]:
    """The best blend, and every candidate. `tune` judges the given values of the penalty `name`, or else its own."""
    tried: list[dict[str, float]] = []

    def blend(factors: dict[str, float], penalties: list[float]) -> Blend:
        part, genes = training.of_blocks(factors)
        found = Blend(factors, part, genes, tune(part, penalties if part.genes.values.any() else [np.inf]))
        tried.extend(found.penalties(one, training, name) | {"criterion": one.criterion} for one in found.candidates)
        return found

    alone = sorted((blend({block: 1.0}, []) for block in training.blocks), key=lambda found: -found.best.criterion)
    chosen, lead = alone[0], alone[0].best.complexity[name]
    for other in (found for found in alone[1:] if found.best.complexity[name] < np.inf and lead < np.inf):
        factors = chosen.factors | dict.fromkeys(other.factors, other.best.complexity[name] / lead)
        together = blend(factors, [step * chosen.best.complexity[name] for step in _AROUND])
        chosen = together if together.best.criterion > chosen.best.criterion else chosen
    return chosen, pd.DataFrame(tried)
