"""What a model's MLflow run holds. None of it names a patient, unless the user asks for their rows."""

import json
import math
import re
from numbers import Real
from pathlib import Path
from statistics import fmean, median
from typing import TYPE_CHECKING

import pandas as pd

from coxbench.data.text.export import write_csv
from coxbench.study.store.results import CohortResults, ModelResults

if TYPE_CHECKING:
    from mlflow.entities import DatasetInput

type Steps = dict[tuple[str, int], float]


def stem_of(cohort: CohortResults, model: ModelResults) -> str:
    return f"{cohort.id}-{model.id}"


def _key(name: str) -> str:
    return re.sub(r"[^\w.\- ]", "_", name)[:200]


def steps_of(model: ModelResults) -> Steps:
    """MLflow would turn the infinite penalty of a model without genes into 1.8e308, so that is NaN."""
    steps = {}
    for fit in (fit for fit in model.fits.values() if fit.ok):
        values = fit.scores | fit.complexity | {"seconds": fit.seconds, "selected_genes": fit.n_selected}
        for name, value in values.items():
            if isinstance(value, Real):
                steps[f"split/{_key(name)}", fit.split] = float(value) if math.isfinite(value) else math.nan
    return steps


def summary_of(model: ModelResults, steps: Steps) -> dict[str, float]:
    columns: dict[str, list[float]] = {}
    for (key, _), value in steps.items():
        if not math.isnan(value):
            columns.setdefault(key.removeprefix("split/"), []).append(value)
    summary = {"splits_ok": sum(fit.ok for fit in model.fits.values()), "splits_failed": len(model.failed)}
    return {
        **{f"median/{name}": median(values) for name, values in columns.items()},
        **{f"mean/{name}": fmean(values) for name, values in columns.items()},
        **summary,
    }


def test_summary_of(cohort: CohortResults) -> dict[str, float]:
    if not cohort.test:
        return {}
    components = {f"added_value/p_{name.replace(' ', '_')}": p for name, p in cohort.test.components.items()}
    return {"added_value/p": cohort.test.p} | components


def tags_of(cohort: CohortResults, model: ModelResults) -> dict[str, str]:
    return {
        "mlflow.runName": f"{cohort.name}: {model.label}"[:250],
        "dataset": cohort.name,
        "label": model.label,
        "coxbench.model": stem_of(cohort, model),
        "coxbench.key": model.key,
        **{f"version.{library}": version for library, version in model.provenance["versions"].items()},
    }


def params_of(cohort: CohortResults, model: ModelResults) -> dict[str, str]:
    params = {"dataset": cohort.name, "method": model.method, "covariates": model.covariates}
    about = {"data_hash": cohort.digest, "patients": len(cohort.ids), "genes": cohort.genes} | cohort.design
    settings = {f"method.{name}": value for name, value in model.settings.items()}
    return {_key(name): str(value)[:500] for name, value in (params | about | settings).items()}


def write_artifacts(folder: Path, cohort: CohortResults, model: ModelResults, patient_rows: bool) -> None:
    """The cohort's notes and the reasons for failures stay behind, since they can name patients."""
    config = {
        "dataset": cohort.source or cohort.name,
        "method": {"method": model.method, **model.parameters},
        **{name: value for name, value in cohort.design.items() if value is not None},
        "splits": model.splits,
        "metrics": cohort.metrics,
    }
    (folder / "config.json").write_text(json.dumps(model.provenance | {"config": config}, indent=2), encoding="utf-8")
    if cohort.added_value:
        (folder / "added_value.json").write_text(json.dumps(cohort.added_value), encoding="utf-8")
    fits = [fit for fit in model.fits.values() if fit.ok]
    tables = {
        "complexity": [{"split": fit.split} | fit.complexity for fit in fits if fit.trials],
        "trials": [{"split": fit.split} | trial for fit in fits for trial in fit.trials or ()],
        "pathways": (model.whole_fit and model.whole_fit.pathways) or [],
        "risks": [
            {"split": fit.split, "id": cohort.ids[row], "risk": risk}
            for fit in (fits if patient_rows else ())
            for row, risk in zip(fit.test_rows, fit.risk, strict=True)
        ],
    }
    for name, rows in tables.items():
        if rows:
            write_csv(pd.DataFrame(rows), folder / f"{name}.csv")


def description_of(cohort: CohortResults, model: ModelResults, report: str | None) -> str:
    """In Markdown, in which a user's names must stay text. `report` is the link to the study's page."""
    label, name = (re.sub(r"[^\w ,()=]", lambda sign: f"&#{ord(sign[0])};", one) for one in (model.label, cohort.name))
    return (
        f"{label} on {name}, over {model.splits} splits. Compare runs by **median/deviance**, where lower is better, "
        "or by **median/cindex**. A metric under split/ has a step for each split, and shows only the last."
    ) + f" [Open the study's report]({report})." * bool(report)


def dataset_of(cohort: CohortResults) -> DatasetInput:
    from mlflow.entities import Dataset, DatasetInput

    counts = {"patients": len(cohort.ids), "events": int(cohort.y["event"].sum()), "genes": cohort.genes}
    source = json.dumps({"dataset": cohort.source.get("dataset", "python")})
    return DatasetInput(Dataset(cohort.name[:500], cohort.digest[:12], "code", source, profile=json.dumps(counts)))
