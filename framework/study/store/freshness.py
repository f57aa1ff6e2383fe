"""Finds the stored results whose data files have changed since."""

import hashlib
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from coxbench.data.cohort import load_dataset
from coxbench.data.provenance import Source, stamp_of, with_each
from coxbench.study.store.folder import Store
from coxbench.study.store.records import CohortRecord

log = logging.getLogger("coxbench")


def files_of(source: Source, output: Path | None) -> dict[str, dict[str, Any]]:
    """`CohortRecord.files`. The relative path follows a project that is moved or copied with its data."""
    return {path: {"relative": _relative(path, output), "stamp": stamp} for path, stamp in source.stamps.items()}


def _relative(path: str, output: Path | None) -> str:
    return os.path.relpath(path, output) if output and output.drive == Path(path).drive else path


def file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:20]


def mark_earlier_data(store: Store, current: Sequence[CohortRecord] = ()) -> None:
    """Reads a cohort again if one of its files was touched, since an edit may well have left that cohort alone."""
    digests = {repr(cohort.source): cohort.digest for cohort in current if cohort.source}
    for cohort in store.cohorts():
        if all(cohort.id != other.id for other in current):
            _check_cohort(cohort, store, digests)
        for model in store.models(cohort):
            changed = any(Path(path).is_file() and file_digest(path) != then for path, then in model.files.items())
            if changed != model.earlier_data:
                model.earlier_data = changed
                store.save_model(cohort, model)


def _check_cohort(cohort: CohortRecord, store: Store, digests: dict[str, str]) -> None:
    if not cohort.source or not store.output:
        return
    moved = {path: os.path.normpath(store.output / file["relative"]) for path, file in cohort.files.items()}
    moved = {path: new for path, new in moved.items() if Path(new).is_file()}
    options = with_each(cohort.source["options"], lambda value: moved.get(value, value))
    now, key = Source.of(cohort.source["dataset"], options), repr(cohort.source | {"options": options})
    stamps = {path: file["stamp"] for path, file in cohort.files.items()}
    is_gone = not all(stamp_of(moved.get(path, path)) for path in stamps)
    if key not in digests and (is_gone or now.stamps == stamps):
        return
    if key not in digests:
        try:
            digests[key] = load_dataset(now.dataset, **options).digest()
        except Exception:  # whatever stops a plugin, these files no longer give that cohort
            digests[key] = ""
    if digests[key] != cohort.digest and not cohort.earlier_data:
        log.warning("The files of %s have changed, so its stored results are of earlier data.", cohort.name)
    cohort.earlier_data, cohort.source["options"] = digests[key] != cohort.digest, options
    cohort.files = files_of(now, store.output)
    store.save_cohort(cohort)
