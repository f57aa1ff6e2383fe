"""Features of an expression table that are no genes: other endpoints, and clinical variables."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coxbench.data.checks.leaks import unit_columns
from coxbench.data.gene_sets.gene_ids import is_current_symbol, is_gene_name
from coxbench.data.outcome import Outcome
from coxbench.errors import CoxbenchError, some

type Floats = NDArray[np.float64]

_ENDPOINT = (
    "os|dss|css|bcss|dfs|dfi|idfs|ddfs|rfs|rfi|drfs|lrfs|dmfs|dmfi|mfs|pfs|pfi|efs|ffs|ttp|ttr|tdm|fu|followup|follow"
    "|dead|died|deaths?|deceased|alive|vital|mortality|surv|survival|relapsed?|recurrence|recurred|recur"
    "|progression|progressed|metastasis|mets|censor|censored|cens|event|outcome"
)
_DETAIL = (
    "time|status|stat|ind|flag|days?|weeks?|months?|mos?|mths?|years?|yrs?|to|at|by|in|of|up|last|free"
    "|overall|disease|specific|distant|local|any|cause|is|within|bin|binary"
)
_ENDPOINT_WORD = re.compile(rf"(?:{_DETAIL})??(?:{_ENDPOINT})(?:{_DETAIL})?")
_DETAIL_WORD, _MENTIONS_ENDPOINT = re.compile(f"[a-z]|{_DETAIL}"), re.compile(_ENDPOINT, re.IGNORECASE)
_GENE_SUFFIX = re.compile(r"(\|\d+| \(\d+\)|\.\d+)$")  # an Entrez id, or the number that R gives a repeated name
_ACCESSION = re.compile(r"\d{3}|[a-z]{4}\d+(?![a-z\d])")  # ENSG00000141510, Contig81_RC
_CLINICAL_WORD = re.compile("age|size|diam|grade|stage|node|score|index|weight|height|purity|dose|ratio|level", re.I)
_MOST_CODES = 12  # of a cause of death, say
_GENES_ODDS = 12  # an odds ratio for the event that no mutation or rarely expressed gene reaches
_ENDS = 50  # clinical columns are put before the genes or after them
_BLOCK = 250_000  # cells handled at a time


def without_named_outcomes(genes: pd.DataFrame, vouched_for: Collection[str], notes: list[str]) -> pd.DataFrame:
    """Drop the features whose names say that they are endpoints, as `DEAD_5Y` and `t.rfs` do and `OS9` does not."""
    outcomes = [
        name
        for name in filter(_MENTIONS_ENDPOINT.search, genes.columns.tolist())
        if _names_outcome(name)
        and name not in vouched_for
        and not (is_gene_name(name.replace(".", "-")) or is_gene_name(_GENE_SUFFIX.sub("", name)))
    ]
    if not outcomes:
        return genes
    notes.append(f"Not taken as genes, being outcomes by their names: {some(outcomes, 12)}.")
    return genes.loc[:, ~genes.columns.isin(outcomes)]


def _names_outcome(name: str) -> bool:
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    # One word, with or without a number, is how genes are named: it must be the endpoint and no more.
    if re.search(r"\d{5}", name) or re.fullmatch(r"[A-Za-z]{1,4}\d+[A-Za-z]?\d*", name):
        return bool(re.fullmatch(rf"({_ENDPOINT})\d+y", name, re.IGNORECASE))
    if len(words) == 1 and len(words[0]) <= 5:
        return bool(_MENTIONS_ENDPOINT.fullmatch(words[0]))
    endpoints = [word for word in words if _ENDPOINT_WORD.fullmatch(word)]
    return bool(endpoints) and all(word in endpoints or _DETAIL_WORD.fullmatch(word) for word in words)


def refuse_second_endpoints(genes: pd.DataFrame, y: Outcome, vouched_for: Collection[str]) -> None:
    """Stop at a feature, whatever its name or place, that follows the outcome as only another outcome does."""
    values = genes.to_numpy()
    sample = np.sort(values[:, :: max(1, values.shape[1] // 200)], axis=0)
    holds_calls = np.median((np.diff(sample, axis=0) > 0).sum(axis=0)) < 5  # such as mutations, which are flags too
    for position in _following_outcome(values, y):
        name, known = genes.columns[position], ~np.isnan(values[:, position])
        column, outcome = values[known, position], y[known]
        if name in vouched_for:
            continue
        levels = np.unique(column)
        finding = _as_time(column, outcome) if len(levels) > 3 else ""
        if len(levels) <= _MOST_CODES and not finding:
            may_be_gene = len(levels) > 3 or name.startswith("ENS") or (is_current_symbol(name) and name != "MET")
            finding = _as_flag(column != levels[0], outcome, np.inf if holds_calls else _GENES_ODDS * may_be_gene)
        if finding:
            raise CoxbenchError(
                f"{name!r} in the expression table looks like another endpoint: {finding}. As a gene it would give "
                f"the outcome away. Name it in dataset.exclude, or if it is a gene, "
                f"as in {_vouching(vouched_for, [name])}."
            )


def _following_outcome(values: Floats, y: Outcome) -> Iterator[int]:
    """The few features that are worth a closer look."""
    targets = unit_columns(np.column_stack([y["event"], y["time"], pd.Series(y["time"]).rank()]).astype(float))
    least, step = max(0.3, 3.5 / np.sqrt(len(y))), max(16, _BLOCK // len(y))
    for start in range(0, values.shape[1], step):
        correlations = np.abs(targets.T @ unit_columns(values[:, start : start + step])).max(axis=0)
        yield from (start + np.flatnonzero(correlations > least)).tolist()


def _as_flag(flag: NDArray[np.bool_], y: Outcome, least_odds: float) -> str:
    from scipy.stats import fisher_exact

    event, time = y["event"], y["time"]
    if min(flag.sum(), (~flag).sum()) < 5:
        return ""
    for marked in (flag, ~flag):
        if marked.sum() >= 8 and (marked != (event & (time <= time[marked].max()))).sum() <= marked.sum() / 20:
            return f"it marks the events up to time {time[marked].max():.3g}"
    # Patients with one kind of event tend to have the next, and to have it early.
    for outcome in (event, event & (time <= np.median(time))):
        counts = np.bincount(2 * flag + outcome, minlength=4).reshape(2, 2)
        odds = np.exp(abs(np.log(counts + 0.5).ravel() @ [1, -1, -1, 1]))
        if odds > least_odds and fisher_exact(counts).pvalue < 1e-6:
            return "it is a flag among measurements, and goes closely with the event"
    return ""


def _as_time(column: Floats, y: Outcome) -> str:
    """Whoever had neither event was followed for the same time in both, in whatever unit or scale."""
    for rows in (rows for rows in (~y["event"], np.ones(len(y), bool)) if rows.sum() > 10):
        ranks = unit_columns(pd.DataFrame({"ours": column[rows], "time": y["time"][rows]}).rank().to_numpy())
        if (correlation := abs(ranks[:, 0] @ ranks[:, 1])) > max(0.75, np.tanh(6.5 / np.sqrt(rows.sum() - 3))):
            return f"it follows the time, with a rank correlation of {correlation:.2f} in {rows.sum():,} patients"
    # By chance, the longest chain that rises with the time has about 2√n patients.
    column, time = column[:: 1 + len(y) // 1000], y["time"][:: 1 + len(y) // 1000]
    longest = max(_longest_rise(values[np.lexsort((-values, time))]) for values in (column, -column))
    if longest > 3 * np.sqrt(len(time)) + 5:
        return f"in {longest / len(time):.0%} of the patients it moves in step with the time"
    return ""


def _longest_rise(values: Floats) -> int:
    ends: list[float] = []
    for value in values.tolist():
        place = bisect_left(ends, value)
        ends[place : place + 1] = [value]
    return len(ends)


def refuse_clinical_features(genes: pd.DataFrame, vouched_for: Collection[str]) -> None:
    """Stop at features near either end of the table whose names or values set them apart from the genes."""
    count = genes.shape[1]
    sample = genes.iloc[:200, :: max(1, count // 500)]
    ends = genes.iloc[:200, sorted({*range(count)[:_ENDS], *range(count)[-_ENDS:]})]
    unusual = np.zeros(ends.shape[1], bool)
    if (sample % 1 > 0).any().mean() > 0.75:
        unusual |= (~(ends % 1 > 0).any() & (ends.nunique() > 1)).to_numpy()
    unusual |= (ends.median() > sample.max().quantile(0.99)).to_numpy()
    words_are_rare = sum(map(_is_worded, sample.columns.tolist())) < min(sample.shape[1] / 4, 20)
    # No clinical measure comes centred on zero, as log ratios and z-scores do.
    is_centred = (ends.mean().abs() < ends.std() / 2).to_numpy() & ~unusual
    strays = []
    for name, has_odd_values, centred in zip(ends.columns, unusual, is_centred, strict=True):
        is_vague = centred and name.isalpha() and not _CLINICAL_WORD.search(name)
        has_odd_name = words_are_rare and _is_worded(name) and not is_vague
        is_odd = has_odd_name or (has_odd_values and not re.search(r"\d", name))
        if is_odd and name not in vouched_for and not is_current_symbol(name):
            strays.append(name)
    if strays:
        raise CoxbenchError(
            f"{some(map(repr, strays), 12)} in the expression table may be clinical, and would count as genes. Name "
            f"them in dataset.exclude, or if they are genes, as in {_vouching(vouched_for, strays)}."
        )


def _vouching(chosen: Collection[str], names: list[str]) -> str:
    """The option as it stands, with these added."""
    return f"'dataset.genes=[{','.join([*(chosen or ['*']), *names])}]'"


def _is_worded(name: str) -> bool:
    return bool(re.search("[a-z]{4}", name) and (_CLINICAL_WORD.fullmatch(name[:-1]) or not _ACCESSION.search(name)))
