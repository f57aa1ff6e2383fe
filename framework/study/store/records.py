"""What the store keeps: cohorts, models and fits. None of them needs the original data files."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coxbench.data.outcome import Outcome, held_out_labels, make_outcome

WHOLE_COHORT = -1  # the split number of a fit on every patient, which has no test set
# The numbers below it are fits on one study of a pooled cohort, the first at −2, which are tested on all the others.


@dataclass
class FitRecord:
    """One model on one split.

    key: the digest of everything that decides the fit, except the split's number.
    reason: why it failed; empty if it did not. `declined` says that the method refused the cohort.
    test_rows: positions in `CohortRecord.ids`. All other patients were the training set.
    risk, components: row for row with `test_rows`.
    competing: the `risk` and `baseline` of the competing event, if there is one.
    selected: the genes with a weight, or None where they are too many to list or the model is not linear.
    pathways, trials: rows of the ranked table of gene sets (its top only) and of Optuna's trials.
    scores: the metrics by column. `undefined` has the reason for each NaN among them.
    scoring: the digest of the metrics, with their options and code, that gave the scores.
    """

    key: str
    split: int
    reason: str = ""
    declined: bool = False
    seconds: float = 0.0
    test_rows: list[int] = field(default_factory=list)
    risk: list[float] = field(default_factory=list)
    components: list[list[float]] | None = None
    baseline: Any = None
    complexity: dict[str, Any] = field(default_factory=dict)
    separation: bool = False
    n_selected: int | None = None
    selected: list[str] | None = None
    pathways: list[dict[str, Any]] | None = None
    trials: list[dict[str, Any]] | None = None
    scores: dict[str, float] = field(default_factory=dict)
    undefined: dict[str, str] = field(default_factory=dict)
    scoring: str = ""
    competing: dict[str, Any] | None = None

    @property
    def ok(self) -> bool:
        return not self.reason


@dataclass
class ModelRecord:
    """A method with its settings, on one cohort.

    id: stands for the method and its settings. It outlives a change of code, which `key` does not.
    code: the digests of the framework's code and of the method's, which all its settings share.
    settings: the parameters that differ from the method's defaults. `parameters` has all that have a value.
    baseline_id: for a combined model, the `id` of its counterpart without genes.
    curved_baseline_id: that of the same counterpart with splines, where a covariate's effect is plainly curved.
    splits: how many were asked for. `whole` says that it is also fitted on the whole cohort.
    alone: the number of pooled studies that it is also fitted on one at a time.
    position: sorts models as they were first asked for.
    provenance: `command`, `config` and `versions` of the last run that asked for this model.
    outdated: its method, or the framework, has since been run with other code.
    citations: its sentences for a report's methods, each with its paper.
    on_genes: for a pathway model, the method that takes its supergenes. `ablations` are the parts switched off.
    files: the digest of each file that its settings name, by path. `earlier_data` says that one has changed.
    score_p: the test of added value of its own score, where that is given and not learned.
    """

    id: str
    key: str
    label: str
    method: str
    covariates: str
    settings: dict[str, Any]
    baseline_id: str | None
    splits: int
    whole: bool
    position: list[float]
    provenance: dict[str, Any]
    code: str = ""
    outdated: bool = False
    citations: list[list[str]] = field(default_factory=list)
    on_genes: str = ""
    curved_baseline_id: str | None = None
    ablations: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    earlier_data: bool = False
    alone: int = 0
    parameters: dict[str, Any] = field(default_factory=dict)
    score_p: float | None = None

    @property
    def alone_splits(self) -> range:
        return range(WHOLE_COHORT - 1, WHOLE_COHORT - 1 - self.alone, -1)


@dataclass
class CohortRecord:
    """A cohort under one way of splitting it. Only models of one such record may be paired.

    id: stands for the source and the design. It outlives a change of the files, which `digest` does not.
    source: `dataset` (the plugin) and its `options`; empty for a cohort built in Python.
    design: `scheme` (`random`, `by_group` or `given`), `seed`, `train_size` and the metrics' `ties`.
    ids: the patients, sorted. `outcome` holds the fields of `y` in that order.
    clinical: each covariate's levels, or None for a numeric one.
    blocks: the number of features in each, where there are several. `formula` has the clinical terms.
    flow: who was left out and why, without ids. `notices` are the warnings of its last run.
    metrics: each metric's options.
    primary: the method or label whose comparison was named in advance.
    draw: the digest of the first test set. NumPy may change its random streams, and so the splits of a seed.
    files: for each file of the source, its path from the study's folder and its stamp when it was last read.
    added_value: `AddedValue.to_dict()`, if the test was run. `tested_with` has its key, then its gene sets' digests.
    earlier_data: its files no longer give this cohort.
    """

    id: str
    name: str
    digest: str
    source: dict[str, Any]
    design: dict[str, Any]
    ids: list[str]
    outcome: dict[str, list[Any]]
    genes: int
    clinical: dict[str, list[str] | None]
    time_unit: str | None
    notes: list[str]
    horizons: list[float]
    metrics: dict[str, dict[str, Any]]
    primary: str
    draw: str = ""
    files: dict[str, dict[str, Any]] = field(default_factory=dict)
    earlier_data: bool = False
    added_value: dict[str, Any] | None = None
    tested_with: list[str] = field(default_factory=list)
    blocks: dict[str, int] = field(default_factory=dict)
    formula: str = ""
    flow: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    @cached_property
    def y(self) -> Outcome:
        return make_outcome(**self.outcome)

    def held_out(self, fit: FitRecord) -> str:
        """The group or study that a split left out, if it left out one."""
        labels = held_out_labels(self.y) if self.design["scheme"] == "by_group" else None
        return "" if labels is None else str(np.unique(labels)[fit.split])

    def train_rows(self, fit: FitRecord) -> NDArray[np.intp]:
        return np.delete(np.arange(len(self.ids)), fit.test_rows)
