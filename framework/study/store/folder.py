"""The result store: small JSON files, each written whole or not at all."""

import json
import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields
from pathlib import Path
from typing import Any

from filelock import FileLock

from coxbench.errors import CoxbenchError
from coxbench.study.store.migrations import current_fit, current_model
from coxbench.study.store.records import WHOLE_COHORT, CohortRecord, FitRecord, ModelRecord
from coxbench.writing import check_replaceable, replacing

FORMAT = 2
VIEWS = {  # how the files beside the store begin
    "results.csv": r"dataset,method,covariates,label,split,status,reason,seconds,.*,baseline,primary(,split_id,|\r?\n)",
    "report.html": r"(?s)<!doctype html>.*A coxbench study of survival prediction",
}


class Store:
    """The folder `store` of a study's `output`. With no `output`, the same records in memory."""

    def __init__(self, output: str | os.PathLike[str] | None) -> None:
        self.output = None if output is None else Path(output).expanduser().resolve()
        self._memory: dict[str, str] = {}
        found = (self.read("format") or {}).get("format", FORMAT)
        if found not in range(1, FORMAT + 1):
            raise CoxbenchError(
                f"The store in {output} has format {found}, and this coxbench reads formats up to {FORMAT}. "
                "Use the version that wrote it, or choose another output."
            )

    def claim(self) -> None:
        """Before any work: nothing in the folder that a study would replace may be the user's."""
        if self.output is None:
            return
        for name, beginning in VIEWS.items():
            check_replaceable(self.output / name, beginning, "output")
        folder = self.output / "store"
        if any(folder.glob("*.json")) and not (
            (self.read("format") or {}).get("format") or (folder / "cohorts").exists()
        ):
            raise CoxbenchError(
                f"{folder} exists and is no study's store, so it is left alone. Choose another output=."
            )

    def lock(self) -> AbstractContextManager[object]:
        """Held while the views of the store are made. Fits need no lock."""
        return nullcontext() if self.output is None else FileLock(self.output / "store" / "lock")

    def save_cohort(self, cohort: CohortRecord) -> None:
        self.write("format", {"format": FORMAT})
        self.write(f"cohorts/{cohort.id}", _fields(cohort))

    def cohorts(self) -> list[CohortRecord]:
        return [CohortRecord(**record) for record in self._read_all("cohorts")]

    def save_model(self, cohort: CohortRecord, model: ModelRecord) -> None:
        self.write("format", {"format": FORMAT})
        self.write(f"models/{cohort.id}-{cohort.digest}{cohort.draw}/{model.id}", _fields(model))

    def models(self, cohort: CohortRecord) -> list[ModelRecord]:
        records = self._read_all(f"models/{cohort.id}-{cohort.digest}{cohort.draw}")
        return sorted((ModelRecord(**current_model(record)) for record in records), key=lambda model: model.position)

    def save_fit(self, fit: FitRecord) -> None:
        # Another command may have succeeded at what this one failed.
        if not fit.ok and (stored := self.fit(fit.key, fit.split)) and stored.ok:
            return
        self.write(_fit_name(fit.key, fit.split), _fields(fit))

    def fit(self, key: str, split: int) -> FitRecord | None:
        record = self.read(_fit_name(key, split))
        return FitRecord(**current_fit(record)) if record else None

    def forget_fit(self, key: str, split: int) -> None:
        if self.output:
            (self.output / "store" / f"{_fit_name(key, split)}.json").unlink(missing_ok=True)

    def has_fits(self, key: str) -> bool:
        return self.output is not None and (self.output / "store" / "fits" / key).exists()

    def write(self, name: str, record: dict[str, Any]) -> None:
        text = json.dumps(record, separators=(",", ":"))
        if self.output is None:
            self._memory[name] = text
        else:
            # Waiting for the disk takes longer than many a fit, and one that a power cut spoils is made again.
            with replacing(self.output / "store" / f"{name}.json", flush=not name.startswith("fits/")) as partial:
                partial.write_text(text, encoding="utf-8")

    def read(self, name: str) -> dict[str, Any] | None:
        """None for a record that is absent, or that a bad copy has cut short: it will be made again."""
        try:
            if self.output is None:
                return json.loads(self._memory[name])
            record = json.loads((self.output / "store" / f"{name}.json").read_bytes())
            return record if isinstance(record, dict) else None
        except KeyError, FileNotFoundError, ValueError:
            return None

    def _read_all(self, folder: str) -> list[dict[str, Any]]:
        if self.output is None:
            names = [name for name in self._memory if name.startswith(f"{folder}/")]
        else:
            names = [f"{folder}/{path.stem}" for path in (self.output / "store" / folder).glob("*.json")]
        return [record for name in sorted(names) if (record := self.read(name))]


def _fit_name(key: str, split: int) -> str:
    return f"fits/{key}/{'whole' if split == WHOLE_COHORT else split}"


def _fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}
