"""Percentile intervals for a model's metrics, and for its paired gain over the clinical model."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from coxbench.cox.algebra import Indices
from coxbench.cox.cores import each, one_core
from coxbench.cox.risk_sets import by_stratum
from coxbench.data.outcome import Outcome, groups_of, risk_sets_of
from coxbench.metrics import Prediction, Scorer, metric_of
from coxbench.progress import tracked

FEWEST_GROUPS = 10  # fewer are sites rather than patients, and too few to resample
_BATCH = 40
_LEAST_DEFINED = 0.9  # the share of resamples in which a metric must have a value


def metric_table(
    scorer: Scorer, prediction: Prediction, clinical: Prediction | None, resamples: int, seed: int
) -> pd.DataFrame:
    """A row for each metric. Both models see the same resamples, and a positive gain favours the model."""
    values, reasons = scorer(prediction)
    table = pd.DataFrame({"value": values}).rename_axis("metric")
    predictions = [prediction] if clinical is None else [prediction, clinical]
    columns, drawn, found = table.index.tolist(), _resamples(prediction.y, resamples, seed), []

    def scores_of(rows: Indices) -> list[list[float]]:
        own = _resampled(prediction, rows)
        scores = (scorer(one).values for one in (own, *(_resampled(other, rows, own) for other in predictions[1:])))
        return [[values.get(column, np.nan) for column in columns] for values in scores]

    with one_core():
        for _ in tracked(batches := range(0, resamples, _BATCH), "Bootstrap", len(batches)):
            found += each(scores_of, list(islice(drawn, _BATCH)), 1000 * len(prediction.y))
    draws: np.ndarray = np.reshape(found, (resamples, len(predictions), len(columns))).swapaxes(0, 1)
    metrics = [scorer.metrics[str(metric_of(column, scorer.metrics))] for column in table.index]
    has_interval = np.array([metric.has_interval for metric in metrics]) & table["value"].notna().to_numpy()
    table[["lower", "upper"]] = _intervals(draws[0], has_interval)
    if clinical is not None:
        better = [metric.higher_is_better for metric in metrics]
        signs = np.where(has_interval, [{True: 1, False: -1, None: np.nan}[higher] for higher in better], np.nan)
        table["clinical"] = pd.Series(scorer(clinical).values)
        table["gain"] = signs * (table["value"] - table["clinical"]) + 0.0
        table[["gain_lower", "gain_upper"]] = _intervals(signs * (draws[0] - draws[1]) + 0.0, has_interval)
    return table.assign(reason=[reasons.get(column, "") for column in table.index])


def _resamples(y: Outcome, count: int, seed: int) -> Iterator[Indices]:
    """Of whole groups where patients are grouped, and otherwise of patients within each stratum."""
    random, groups = np.random.default_rng(seed), groups_of(y)
    units = [] if groups is None else list(pd.Series(groups).groupby(groups).indices.values())
    sets = risk_sets_of(y)
    strata, places = [np.sort(own.order) for own in by_stratum(sets)], np.argsort(sets.order)
    for _ in range(count):
        if len(units) >= FEWEST_GROUPS:
            drawn = [units[unit] for unit in random.integers(len(units), size=len(units))]
        else:
            drawn = [random.choice(rows, len(rows)) for rows in strata]
        yield sets.order[np.sort(places[np.concatenate(drawn)])].astype(np.intp)  # which spares the metrics sorting


def _resampled(prediction: Prediction, rows: Indices, twin: Prediction | None = None) -> Prediction:
    return Prediction(
        prediction.y.take(rows),
        prediction.risk[rows],
        survival=lambda times: prediction.survival(times).take(rows, axis=0),
        incidence=lambda times: prediction.incidence(times).take(rows, axis=0),
        twin=twin,
    )


def _intervals(draws: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    intervals = np.full((draws.shape[1], 2), np.nan)
    wanted = wanted & (np.isfinite(draws).sum(axis=0) >= max(_LEAST_DEFINED * len(draws), 1))
    if wanted.any():
        intervals[wanted] = np.nanquantile(draws[:, wanted], [0.025, 0.975], axis=0).T
    return intervals
