"""Reads a study back from its store."""

import math
import os
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from coxbench.errors import CoxbenchError
from coxbench.evidence.findings import AddedValue
from coxbench.metrics import Prediction
from coxbench.study.keys import brief, digest
from coxbench.study.scoring import prediction_of
from coxbench.study.store.folder import Store
from coxbench.study.store.freshness import mark_earlier_data
from coxbench.study.store.records import WHOLE_COHORT, CohortRecord, FitRecord, ModelRecord

LEADING_COLUMNS = ["dataset", "method", "covariates", "label", "split", "status", "reason", "seconds"]
TRAILING_COLUMNS = ["separation", "n_train", "n_test", "baseline", "primary", "split_id"]
TRAILING_COLUMNS += ["n_covariates", "curved", "added_value_p", "score_p", "held_out"]

_OUTDATED, _EARLIER_DATA = " [earlier code]", " [earlier data]"


@dataclass(eq=False)
class ModelResults(ModelRecord):
    """A model with its stored fits. Its `label` is unique in its cohort.

    fits: by split, failed ones too. Those that an interrupted run did not reach are absent.
    """

    fits: dict[int, FitRecord] = field(default_factory=dict, repr=False)
    whole_fit: FitRecord | None = field(default=None, repr=False)
    alone_fits: list[FitRecord | None] = field(default_factory=list, repr=False)

    @property
    def failed(self) -> list[FitRecord]:
        return [fit for fit in (*self.fits.values(), self.whole_fit) if fit and not fit.ok]

    @property
    def missing(self) -> int:
        return self.splits - len(self.fits)


@dataclass(eq=False)
class CohortResults(CohortRecord):
    """A cohort with its models, which all had the same splits. Its `name` is unique in its study."""

    models: list[ModelResults] = field(default_factory=list, repr=False)

    def baseline(self, model: ModelResults) -> ModelResults | None:
        """A combined model's counterpart without genes, if it was run: the better, if there is a curved one too."""
        # A model of an earlier run must meet the curve too, and borrows its nearest kin's baseline for that.
        kin = sorted(self.models, key=lambda other: (other is not model, other.baseline_id != model.baseline_id))
        curved_id = next(filter(None, (other.curved_baseline_id for other in kin)), None)
        ids = [model.baseline_id, curved_id][: 1 if "clinical" in model.settings else 2] if model.baseline_id else []
        found = [other for id in ids for other in self.models if other.id == id]
        if len(found) < 2:
            return next(iter(found), None)
        straight, curved = found[:2]
        pairs = [(fit, curved.fits.get(split)) for split, fit in straight.fits.items()]
        changes = (
            other.scores["deviance"] - fit.scores["deviance"]
            for fit, other in pairs
            if other and fit.scores and other.scores
        )
        return curved if sum(change for change in changes if change == change) < 0 else straight

    @cached_property
    def test(self) -> AddedValue | None:
        """The test of added value, with its leading genes and sets."""
        return AddedValue.from_dict(self.added_value) if self.added_value else None

    @property
    def primary_model(self) -> ModelResults | None:
        """The model with genes named in advance: by its label, or else the method at its defaults."""
        combined = [model for model in self.models if model.covariates == ("combined" if self.clinical else "genomic")]
        named = [model for model in combined if model.label.removesuffix(_OUTDATED) == self.primary]
        of_method = [model for model in combined if model.method == self.primary]
        plain = [model for model in of_method if not model.settings or len(of_method) == 1]
        return next(iter(named + plain), None)

    def split_id(self, fit: FitRecord) -> str:
        """Equal for two fits only if they were trained and tested on the same patients, with the same outcomes."""
        return "s" + digest([self._patients, fit.test_rows])[:12] if fit.test_rows else ""

    @cached_property
    def _patients(self) -> str:
        return digest([self.ids, self.outcome])

    def prediction(self, fit: FitRecord) -> Prediction:
        return prediction_of(fit, self.y)


@dataclass
class Study:
    """Everything that the runs into one `output` have asked for."""

    output: Path | None
    cohorts: list[CohortResults]

    @cached_property
    def results(self) -> pd.DataFrame:
        """The table behind results.csv: a row for each dataset, model and split."""
        rows: list[dict[str, Any]] = []
        metrics = {"deviance": None}
        complexities: set[str] = set()
        for cohort in sorted(self.cohorts, key=lambda cohort: cohort.name):
            for model in sorted(cohort.models, key=lambda model: (model.method, model.covariates, model.label)):
                about = _about(cohort, model)
                for fit in model.fits.values():
                    metrics |= dict.fromkeys(fit.scores)
                    complexities |= set(fit.complexity)
                    rows.append(_row(cohort, fit) | about)
        columns = [*LEADING_COLUMNS, *metrics, *sorted(complexities), *TRAILING_COLUMNS]
        return pd.DataFrame(rows, columns=list(dict.fromkeys(columns)))

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever the results do, so that a view of them need not be made twice."""
        asked = [
            (cohort.name, cohort.primary, model.label, model.key, model.splits, model.whole_fit, cohort.tested_with)
            for cohort in self.cohorts
            for model in cohort.models
        ]
        notices = [cohort.notices for cohort in self.cohorts]
        return digest([repr(asked), notices, self.results.to_csv()])


def open_study(output: str | os.PathLike[str]) -> Study:
    """Read a stored study. Needs neither the data files nor MLflow.

    Parameters
    ----------
    output : path
        The folder of a run.

    Returns
    -------
    study : Study
        With the table `results`, and `cohorts`, whose models hold each split's fit.
    """
    with suppress(OSError):  # a folder that cannot be written to
        mark_earlier_data(Store(output))
    study = read_study(Store(output))
    if not study.cohorts:
        raise CoxbenchError(f"There is no study in {output}. Set output= to the folder of a `coxbench run`.")
    return study


def read_study(store: Store) -> Study:
    cohorts = [
        CohortResults(**vars(record), models=_with_fits(store, store.models(record))) for record in store.cohorts()
    ]
    cohorts = sorted((cohort for cohort in cohorts if cohort.models), key=lambda c: c.models[0].position)
    current = {cohort.name for cohort in cohorts if not cohort.earlier_data}
    cohorts = [cohort for cohort in cohorts if not (cohort.earlier_data and cohort.name in current)]
    _tell_apart(cohorts)
    for cohort in cohorts:
        cohort.name += _EARLIER_DATA * cohort.earlier_data
    return Study(store.output, cohorts)


def _with_fits(store: Store, models: list[ModelRecord]) -> list[ModelResults]:
    found = []
    for model in models:
        # A short run of one method must not take the baseline's later splits away from another.
        needed = max(
            other.splits
            for other in models
            if other is model or model.id in (other.baseline_id, other.curved_baseline_id)
        )
        fits = {split: fit for split in range(needed) if (fit := store.fit(model.key, split))}
        whole_fit = store.fit(model.key, WHOLE_COHORT) if model.whole else None
        label = model.label + _OUTDATED * model.outdated + _EARLIER_DATA * model.earlier_data
        shown: dict[str, Any] = {"label": label, "splits": max(model.splits, len(fits))}
        shown["alone_fits"] = [store.fit(model.key, split) for split in model.alone_splits]
        found.append(ModelResults(**vars(model) | shown, fits=fits, whole_fit=whole_fit))
    return found


def _about(cohort: CohortResults, model: ModelResults) -> dict[str, Any]:
    baseline = cohort.baseline(model)
    return {
        "dataset": cohort.name,
        "method": model.method,
        "covariates": model.covariates,
        "label": model.label,
        "baseline": baseline.label if baseline else "",
        "primary": model is cohort.primary_model,
        "n_covariates": len(cohort.clinical),
        "curved": ", ".join(map(str, cohort.test.curved)) if cohort.test else "",
        "added_value_p": cohort.test.p if cohort.test else math.nan,
        "score_p": math.nan if model.score_p is None else model.score_p,
    }


def _row(cohort: CohortResults, fit: FitRecord) -> dict[str, Any]:
    return {
        **fit.complexity,
        **fit.scores,
        "split": fit.split,
        "status": "ok" if fit.ok else "failed",
        "reason": fit.reason or _undefined(fit),
        "seconds": fit.seconds,
        "separation": fit.separation,
        "n_train": len(cohort.ids) - len(fit.test_rows) if fit.ok else None,
        "n_test": len(fit.test_rows) if fit.ok else None,
        "split_id": cohort.split_id(fit),
        "held_out": cohort.held_out(fit),
    }


def _undefined(fit: FitRecord) -> str:
    columns = defaultdict(list)
    for column, reason in fit.undefined.items():
        columns[reason].append(column)
    return " ".join(f"No {', '.join(names)}: {reason}" for reason, names in columns.items())


def _tell_apart(cohorts: list[CohortResults]) -> None:
    """Cohorts of one name, and later models of one label, are named after what differs, or else numbered."""
    namesakes = defaultdict(list)
    for cohort in cohorts:
        namesakes[cohort.name].append((cohort, cohort.source.get("options", {}) | cohort.design))
    for group in namesakes.values():
        for cohort, options in group:
            differing = [
                f"{key}={Path(str(value)).name}"
                for key, value in options.items()
                if value is not None and any(other.get(key) != value for _, other in group)
            ]
            if differing:
                cohort.name += f" ({', '.join(differing)})"
    _number(cohorts, "name")
    for cohort in cohorts:
        firsts: dict[str, dict[str, Any]] = {}
        for model in cohort.models:
            own = {"method": model.method, "covariates": model.covariates} | model.settings
            first = firsts.setdefault(model.label, own)
            if differing := [f"{key}={brief(value)}" for key, value in own.items() if first.get(key) != value]:
                model.label += f" ({', '.join(differing)})"
        _number(cohort.models, "label")


def _number(items: list[Any], attribute: str) -> None:
    seen: Counter[str] = Counter()
    for item in items:
        name = getattr(item, attribute)
        seen[name] += 1
        if seen[name] > 1:
            setattr(item, attribute, f"{name} #{seen[name]}")
