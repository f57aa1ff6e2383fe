"""A cohort: the patients that every model of a study sees."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import pandas as pd

from coxbench import registry
from coxbench.data.outcome import Outcome, as_outcome


class GeneMap(dict[str, str]):
    """Probe to gene. pandas deep-copies `attrs` at every operation; this is shared instead."""

    def __deepcopy__(self, memo: object) -> "GeneMap":
        return self


@dataclass(eq=False)
class Cohort:
    """Patients with genes, chosen clinical covariates and an outcome.

    X: patients (indexed by id, as text) × the clinical columns and the genes. Factors are pandas
        categoricals whose first category is the reference. Only genes may be missing.
    y: the outcome, row for row; see `make_outcome`.
    clinical: the columns of `X` that are not genes.
    time_unit: `days`, `weeks`, `months`, `years`, or None where it is unknown.
    gene_map: probe to gene id, where the columns are probes.
    test_ids: the test patients, where the data prescribes one split.
    notes: what loading did, in sentences with counts: who was matched, left out or transformed.
    """

    X: pd.DataFrame
    y: Outcome
    clinical: Sequence[str] = ()
    _: KW_ONLY
    name: str = "cohort"
    time_unit: str | None = None
    gene_map: Mapping[str, str] | None = None
    test_ids: Sequence[str] | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.y, self.clinical = as_outcome(self.y), list(self.clinical)
        self.X = self.X.set_axis(self.X.index.astype(str))
        # These follow X through any split, so that a method can tell covariates from genes.
        self.X.attrs = {"clinical": self.clinical, "gene_map": GeneMap(self.gene_map or {})}


def load_dataset(dataset: str, /, **options: Any) -> Cohort:
    """Load a registered dataset. Its options are keywords: `load_dataset("survset", name="chop")`."""
    return registry.lookup("dataset", dataset)(**options)
