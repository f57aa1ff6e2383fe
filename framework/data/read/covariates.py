"""Clinical columns as numbers, factors and labels."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coxbench.data.formula import parse_formula
from coxbench.data.read.missing_codes import refuse_missing_codes
from coxbench.data.read.options import Choices, listed
from coxbench.data.text.cells import (
    as_number,
    cell_namer,
    column_numbers,
    find_column,
    is_missing,
    is_missing_number,
    is_number,
    plain,
    texts,
)
from coxbench.errors import CoxbenchError, some, suggest

_MAX_UNDECLARED_LEVELS = 30
_TEST_WORDS = {"test", "testing", "validation", "valid", "val", "holdout"}


def read_covariates(table: pd.DataFrame, choices: Choices, decimal: str | None) -> pd.DataFrame:
    """The chosen covariates, as floats or as categoricals whose first category is the reference."""
    declared = choices.categorical
    references = {
        find_column(table, name, "dataset.categorical"): listed(levels)
        for name, levels in (declared if isinstance(declared, Mapping) else dict.fromkeys(listed(declared))).items()
    }
    for name in parse_formula(choices.formula).factors if choices.formula else ():
        references.setdefault(find_column(table, name, "a covariate"), [])
    trained = choices.recipe.get("covariates", {})
    covariates = {}
    for name in listed(choices.covariates):
        column = table[find_column(table, name, "a covariate")]
        if name in trained:
            levels = trained[name]
            covariates[name] = _numbers(column, decimal) if levels is None else _factor(column, levels)
        elif column.name in references:
            covariates[name] = _declared_factor(column, references[column.name])
        elif isinstance(column.dtype, pd.CategoricalDtype):
            covariates[name] = _factor(column, [text for text in texts(column.cat.categories) if text])
        elif _holds_numbers(column):
            covariates[name] = _numbers(column, decimal)
            refuse_missing_codes(covariates[name], cell_namer(column), choices, str(column.name))
        else:
            covariates[name] = _undeclared_factor(column)
        if name not in trained and isinstance(covariates[name], pd.Categorical):
            refuse_coded_labels(column, choices)
    return pd.DataFrame(covariates, index=table.index)


def read_scores(table: pd.DataFrame, choices: Choices, decimal: str | None) -> pd.DataFrame:
    scores = {}
    for name in listed(choices.scores):
        column = table[find_column(table, name, "a score")]
        scores[name] = _numbers(column, decimal)
        refuse_missing_codes(scores[name], cell_namer(column), choices, str(column.name))
    return pd.DataFrame(scores, index=table.index)


def refuse_coded_labels(column: pd.Series, choices: Choices) -> None:
    """−999 is nobody's name for a level or a site. 999 may be."""
    numbers = np.array(list(map(cache(as_number), texts(column))))
    refuse_missing_codes(np.where(numbers < -9, numbers, 0), cell_namer(column), choices, str(column.name))


def read_labels(column: pd.Series) -> pd.Series:
    """A column of sites, groups or sets as text, with NaN where it is missing."""
    return pd.Series(_factor(column, []), index=column.index).astype(object)


def read_test_rows(labels: pd.Series, name: str, test_value: object) -> NDArray[np.bool_]:
    """Which rows a column of train and test labels puts in the test set."""
    values = {plain(label) for label in labels}
    wanted = {plain(value) for value in listed(test_value)}
    if not wanted and len(values) == 2 and values & {"train", "training"}:
        wanted = values & _TEST_WORDS
    if not wanted or not wanted < values:
        raise CoxbenchError(
            f"{name!r} holds {some(sorted(values), 8)}. Set dataset.test_value to the value or values "
            "that mark test patients; the others train."
        )
    return np.array([plain(label) in wanted for label in labels])


def _holds_numbers(column: pd.Series) -> bool:
    cells = [text for text in _without_percent(column) if not is_missing_number(text)]
    words = [text for text in cells if not is_number(text)]
    if words and len(words) < len(cells) / 2:
        raise CoxbenchError(
            f"{column.name!r} holds numbers, but also {some(map(repr, sorted(set(words))))}. Correct those cells, "
            "list them in dataset.missing, or name the column in dataset.categorical if it is a factor."
        )
    return not words


def _without_percent(column: pd.Series) -> list[str]:
    return [text.removesuffix("%").rstrip() for text in texts(column)]


def _numbers(column: pd.Series, decimal: str | None) -> NDArray[np.float64]:
    if column.dtype.kind not in "iuf":
        column = pd.Series(_without_percent(column), column.index, name=column.name)
    return column_numbers(column, decimal)


def _factor(column: pd.Series, first_levels: list[str]) -> pd.Categorical:
    """`first_levels`, then the others in natural order. Spellings that differ in case are one level."""
    cells = texts(column)
    counts = Counter(cells)
    minus_is_level = bool({"+", "++", "+/-"} & {*counts, *first_levels})
    levels: dict[str, str] = {}
    for text in [*first_levels, *sorted(counts, key=lambda text: (-counts[text], text))]:
        if not is_missing(text) or (text == "-" and minus_is_level):
            levels.setdefault(
                _level_key(text), plain(text) if is_number(text) or plain(text) in ("true", "false") else text
            )
    first = list(dict.fromkeys(levels[key] for key in map(_level_key, first_levels) if key in levels))
    categories = first + sorted(set(levels.values()) - set(first), key=_natural_order)
    level_of = {text: levels.get(_level_key(text)) for text in counts}
    return pd.Categorical([level_of[text] for text in cells], categories=categories)


def _declared_factor(column: pd.Series, first_levels: list[str]) -> pd.Categorical:
    factor = _factor(column, first_levels)
    present = {_level_key(level) for level in factor.remove_unused_categories().categories}
    for level in first_levels:
        if _level_key(level) not in present:
            raise CoxbenchError(f"{column.name!r} has no level {level!r}. {suggest(level, sorted(present))}")
    return factor


def _undeclared_factor(column: pd.Series) -> pd.Categorical:
    factor = _factor(column, [])
    levels = factor.categories
    if len(levels) > _MAX_UNDECLARED_LEVELS or (len(levels) > 10 and len(levels) > len(column) / 2):
        raise CoxbenchError(
            f"{column.name!r} holds {len(levels):,} different texts ({some(levels, 3)}). Make it a plain number, "
            "or name it in dataset.categorical if it really is a factor."
        )
    if "None" in levels:
        raise CoxbenchError(
            f"'None' in {column.name!r} may be a level or a missing value. Name the column in "
            "dataset.categorical to keep it, or set 'dataset.missing=[None]'."
        )
    return factor


def _level_key(text: str) -> str:
    is_genotype = len(text) == 2 and text[0].lower() == text[1].lower()  # AA, Aa and aa differ
    return text if is_genotype else plain(text)


def _natural_order(level: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", level.casefold())] + [level]
