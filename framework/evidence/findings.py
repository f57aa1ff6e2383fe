"""What the test of added value found, as it is returned and stored. Nothing in it is about one patient."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

LEVEL = 0.05
_TABLES = ("covariates", "genes", "gene_sets")
_ROWS_STORED = 200  # beside all that were found


@dataclass(frozen=True, repr=False, eq=False)
class AddedValue:
    """The result of `added_value`.

    Attributes
    ----------
    p : float
        By default at least 0.0001.
    components : dict
        The p-value of each statistic alone.
    covariates : pandas.DataFrame
        Each `covariate`'s `form` and `df`, the `p_curved` of its departure from a line, and if it is plainly `curved`.
    genes : pandas.DataFrame
        Each `gene`'s score `z` (positive is riskier), family-wise `p_family` and false discovery rate `q`, best first.
    gene_sets : pandas.DataFrame
        Each `set`'s `z` and `p_family` within its `collection`.
    resamples, patients, events : int
    note : str
        How groups and imputed covariates were treated.
    blocks, studies : dict
        Where there are several, the p-value of each omics block and score alone, and of each pooled study.
    """

    p: float
    resamples: int
    patients: int
    events: int
    components: dict[str, float]
    covariates: pd.DataFrame
    genes: pd.DataFrame
    gene_sets: pd.DataFrame
    note: str = ""
    blocks: dict[str, float] = field(default_factory=dict)
    studies: dict[str, float] = field(default_factory=dict)

    @property
    def curved(self) -> list[Any]:
        return list(self.covariates["covariate"][self.covariates["curved"].astype(bool)])

    def __repr__(self) -> str:
        found = (self.genes["q"] < LEVEL).sum()
        return (
            f"<AddedValue p={self.p:.2g}, from {self.resamples:,} draws; {found:,} genes at a 5% false discovery rate>"
        )

    def to_dict(self) -> dict[str, Any]:
        """For JSON. Only the leading genes and sets are kept."""
        genes, sets = self.genes, self.gene_sets
        kept = {
            "covariates": self.covariates,
            "genes": genes[(genes[["q", "p_family"]].min(axis=1) < LEVEL) | (genes.index < _ROWS_STORED)],
            "gene_sets": sets[(sets["p_family"] < LEVEL) | (sets.groupby("collection").cumcount() < _ROWS_STORED)],
        }
        return vars(self) | {
            name: table.astype(object).where(table.notna(), None).to_dict("list") for name, table in kept.items()
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> AddedValue:
        return cls(**stored | {name: pd.DataFrame(stored[name]) for name in _TABLES})
