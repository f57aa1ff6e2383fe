"""Checks for what would make a test score too good: a copy of the outcome or of a patient."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coxbench.data.outcome import Outcome
from coxbench.data.text.cells import is_missing, name_key, texts
from coxbench.data.text.patient_ids import PATIENT_COLUMN
from coxbench.errors import CoxbenchError, some

_OUTCOME_CORRELATION = 0.95
_TWIN_DISTANCE = 0.05  # squared, as a share of the usual squared distance to a close neighbour
_BLOCK = 1_000_000  # cells handled at a time
_GROUP_THEM = "They would leak across splits: keep one of each, or set dataset.group to a column that joins them."


def refuse_outcome_copies(features: pd.DataFrame, y: Outcome, mend: str) -> None:
    """Stop at a feature whose values, or whose gaps, all but reproduce the event or the time."""
    time = y["time"]
    log_time = np.log(np.maximum(time, time[time > 0].min(initial=time.max() or 1)))
    targets = np.column_stack([y["event"], time, log_time, np.log1p(time), pd.Series(time).rank()])
    targets = unit_columns(targets.astype(float))
    # Among many genes, a small cohort reaches a high correlation by chance: ask for 7 standard errors too.
    limit = max(_OUTCOME_CORRELATION, np.tanh(7 / np.sqrt(max(len(y) - 3, 1))))
    values, step = features.to_numpy(float), max(16, _BLOCK // 4 // len(y))
    for start in range(0, values.shape[1], step):
        block = values[:, start : start + step]
        has_gaps = np.isnan(block.sum())
        for view in (unit_columns(block), np.isnan(block).astype(float)) if has_gaps else (block,):
            squares = np.einsum("ij,ij->j", view, view)
            spread = squares - view.sum(axis=0) ** 2 / len(y)
            correlations = np.abs(targets.T @ view) / np.sqrt(np.where(spread > 1e-12 * squares, spread, np.inf))
            if (copies := correlations.max(axis=0) > limit).any():
                target = "time" if correlations[:, copies.argmax()].argmax() else "event"
                raise CoxbenchError(
                    f"{some(map(repr, features.columns[start : start + step][copies]))} all but reproduces the "
                    f"{target} (correlation {correlations.max():.2f}), so any model would look perfect. {mend}"
                )


def refuse_repeated_patients(clinical: pd.DataFrame, groups: pd.Series | None) -> None:
    """Stop if an id, or a patient column beside sample ids, repeats outside one group."""
    columns = {"id": clinical.index.tolist()}
    for position, name in enumerate(clinical.columns):
        if PATIENT_COLUMN.fullmatch(name_key(name)):
            ids = texts(clinical.iloc[:, position])
            if len(set(ids)) > max(2, len(ids) / 10):  # `case` can also be a yes/no column
                columns[name] = ids
    for name, ids in columns.items():
        if len(set(ids)) == len(ids):
            continue
        spread = pd.Series(range(len(ids)) if groups is None else groups.to_numpy()).groupby(np.array(ids)).nunique()
        if repeated := [id for id in spread.index[spread > 1] if not is_missing(id)]:
            raise CoxbenchError(f"Patients appear more than once ({name} {some(repeated)}). {_GROUP_THEM}")


def refuse_twins(genes: pd.DataFrame, groups: pd.Series | None) -> None:
    """Stop if two patients outside one group have all but the same expression."""
    ids, pairs = genes.index, []
    for first, second in _twins(genes.to_numpy()):
        if groups is None or groups.iloc[first] != groups.iloc[second]:
            pairs.append(f"{ids[first]} and {ids[second]}")
            if len(pairs) == 5:
                break
    if pairs:
        raise CoxbenchError(f"Expression is near-identical in {'; '.join(pairs)}. {_GROUP_THEM}")


def _twins(values: NDArray[np.float64]) -> Iterator[tuple[int, int]]:
    patients = len(values)
    wanted = min(2000, max(100, _BLOCK // patients))
    sample = np.ascontiguousarray(values[:, :: max(1, values.shape[1] // wanted)])
    # A few genes, or calls of 0 and 1, can agree in two patients by chance.
    if patients < 8 or sample.shape[1] < 10 or len(np.unique(sample[:200, :200])) < 20:
        return
    profiles = unit_columns(sample).astype(np.float32)
    profiles -= profiles.mean(axis=1, keepdims=True)
    left, right = _distance_factors(profiles)
    usual = np.median(np.partition(left[:: max(1, patients // 50)] @ right, 5)[:, 5])
    limit = usual * (_TWIN_DISTANCE if sample.shape[1] >= 50 else _TWIN_DISTANCE / 50)
    # A random projection keeps distances well enough to rule out nearly every pair cheaply.
    sketch = profiles @ np.random.default_rng(0).normal(scale=22**-0.5, size=(sample.shape[1], 22)).astype(np.float32)
    left, right = _distance_factors(sketch)
    step = max(1, _BLOCK // patients)
    for start in range(0, patients, step):
        distances = left[start : start + step] @ right[:, start:]
        for position in np.flatnonzero(distances < 3 * limit):
            first, second = (start + offset for offset in divmod(int(position), distances.shape[1]))
            if first < second and np.square(profiles[first] - profiles[second]).sum() < limit:
                yield first, second


def _distance_factors(rows: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Two matrices whose product holds the squared distances between rows."""
    squares, ones = np.einsum("ij,ij->i", rows, rows), np.ones(len(rows), rows.dtype)
    return np.column_stack([-2 * rows, squares, ones]), np.vstack([rows.T, ones, squares])


def unit_columns(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Columns centred and scaled to length 1, with gaps at the mean. A constant column becomes 0."""
    centred = values - values.mean(axis=0)
    if np.isnan(centred[0]).any():
        known = ~np.isnan(values)
        centred = np.where(known, values - np.nansum(values, axis=0) / np.maximum(known.sum(axis=0), 1), 0)
    lengths = np.sqrt(np.einsum("ij,ij->j", centred, centred))
    centred /= np.where(lengths > 1e-10, lengths, np.inf)
    return centred
