"""Makes one cohort of several studies, with the genes and covariates that they all have."""

import re
from collections.abc import Sequence
from itertools import combinations
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coxbench.cox.algebra import Floats, Indices, kernel
from coxbench.data.formula import Formula
from coxbench.data.gene_sets.gene_ids import symbol_of
from coxbench.data.notes import flow_note, prefixed
from coxbench.data.outcome import Outcome, groups_of, in_unit, make_outcome, special_fields
from coxbench.data.pooling.common_genes import by_key, common_keys
from coxbench.data.pooling.shared_patients import Tumours, shared_patients
from coxbench.data.schema import Recipe, Schema
from coxbench.data.text.cells import name_key, plain
from coxbench.data.units import time_factor
from coxbench.errors import CoxbenchError, some

_UNLIKE = 5  # times as large a typical value is another unit


class CohortParts(Protocol):
    name: str
    X: pd.DataFrame
    y: Outcome
    schema: Schema
    time_unit: str | None
    notes: list[str]


def patients_in_both(first: CohortParts, second: CohortParts) -> NDArray[np.intp]:
    """Pairs × 2: the rows of each patient whom two cohorts share."""
    units = second.time_unit, first.time_unit
    factors = 1.0, time_factor(units[0], units[1]) if units[0] and units[1] else 1.0
    profiles = []
    for cohort, keys, factor in zip((first, second), common_keys([first.schema, second.schema]), factors, strict=True):
        genes = cohort.X[cohort.schema.expression]
        profiles.append(Tumours(genes, by_key(genes, keys), cohort.y["time"] * factor, cohort.y["event"]))
    return shared_patients(*profiles)


def standardised_by_study(genes: pd.DataFrame, studies: NDArray[np.str_], known: NDArray[np.bool_]) -> pd.DataFrame:
    """Each study by the mean and deviation of its `known` rows or, if it has hardly any, of all its own."""
    values = np.array(genes.to_numpy(float).T, order="C")
    for study in np.unique(studies):
        own = studies == study
        _standardise(values, np.flatnonzero(own & known if (own & known).sum() > 2 else own), np.flatnonzero(own))
    return pd.DataFrame(values.T, genes.index, genes.columns, copy=False)


@kernel
def _standardise(genes: Floats, learned: Indices, own: Indices) -> None:
    for gene in genes:
        count, total, squares = 0.0, 0.0, 0.0
        for patient in learned:
            if not np.isnan(gene[patient]):
                count, total = count + 1, total + gene[patient]
        for patient in learned:
            if not np.isnan(gene[patient]):
                squares += (gene[patient] - total / count) ** 2
        mean, deviation = total / count, np.sqrt(squares / count)
        for patient in own:
            gene[patient] = (gene[patient] - mean) / (deviation if deviation > 1e-12 + 1e-10 * abs(mean) else np.inf)


def pooled_fields(cohorts: Sequence[CohortParts]) -> dict[str, Any]:
    """The arguments of `Cohort`."""
    given = [cohort.name for cohort in cohorts]
    names = [name + f" {given[: place + 1].count(name)}" * (given.count(name) > 1) for place, name in enumerate(given)]
    notes = [prefixed(f"{name}: ", note) for name, cohort in zip(names, cohorts, strict=True) for note in cohort.notes]
    unit = _time_unit(cohorts, notes)
    kept, overlaps = _first_appearances(cohorts, names)
    notes += overlaps
    genes = _genes(cohorts, names, overlaps, notes)
    covariates, left_out = _covariates(cohorts, names, notes)
    studies = np.repeat(names, [len(cohort.y) for cohort in cohorts])
    ids = pd.Index([f"{name}:{id}" for name, cohort in zip(names, cohorts, strict=True) for id in cohort.X.index])

    def labels(field: str, default: Any) -> list[str]:
        own = (cohort.y[field] if field in (cohort.y.dtype.names or ()) else default(cohort) for cohort in cohorts)
        return [f"{study}/{label}".rstrip("/") for study, label in zip(studies, np.concatenate(list(own)), strict=True)]

    is_grouped = any(groups_of(cohort.y) is not None for cohort in cohorts)
    outcomes = [in_unit(cohort.y, time_factor(cohort.time_unit or "days", unit or "days")) for cohort in cohorts]
    special = [special_fields(own) for own in outcomes]
    if len({"competing" in own for own in special}) > 1:
        raise CoxbenchError(
            "Some of the studies have competing events and others censor them. Mark them in all or none."
        )
    columns = {
        name: np.concatenate([own[name] if name in (own.dtype.names or ()) else np.zeros(len(own)) for own in outcomes])
        for name in {"event", "time"}.union(*special)
    }
    if "entry" in columns:  # a study without late entry can have a time of 0, which must follow its entry
        columns["time"] = np.maximum(columns["time"], 1e-9)
    y = make_outcome(
        **{name: pd.Series(column, ids) for name, column in columns.items()},  # so that errors name the patients
        stratum=labels("stratum", lambda cohort: [""] * len(cohort.y)),
        group=labels("group", lambda cohort: cohort.X.index.tolist()) if is_grouped else None,
        study=studies,
    )[kept]
    genes = standardised_by_study(genes.set_axis(ids)[kept], y["study"], np.ones(len(y), bool))
    return {
        "X": pd.concat([covariates.set_axis(ids)[kept], genes], axis=1),
        "y": y,
        "clinical": list(covariates),
        "time_unit": unit,
        "impute": any(cohort.schema.impute for cohort in cohorts),
        "schema": Schema(
            {},
            genes.columns,
            formula=_formula(cohorts, covariates, left_out),
            gene_map=next(
                (one.schema.gene_map for one in cohorts if genes.columns[0] in (one.schema.gene_map or ())), None
            ),
            reading=Recipe(transform=None, standardised=True),
        ),
        "notes": notes,
    }


def _time_unit(cohorts: Sequence[CohortParts], notes: list[str]) -> str | None:
    units = list(dict.fromkeys(cohort.time_unit for cohort in cohorts))
    usual = [np.median(cohort.y["time"]) for cohort in cohorts]
    if None in units and (len(units) > 1 or max(usual) > _UNLIKE * min(usual)):
        unknown = some(cohort.name for cohort in cohorts if not cohort.time_unit)
        raise CoxbenchError(f"To pool their times, give a time_unit for {unknown}.")
    notes += [f"Times in {some(units[1:])} were converted to {units[0]}."] * (len(units) > 1)
    return units[0]


def _first_appearances(cohorts: Sequence[CohortParts], names: list[str]) -> tuple[NDArray[np.bool_], list[str]]:
    kept, notes = [np.ones(len(cohort.y), bool) for cohort in cohorts], list[str]()
    for first, second in combinations(range(len(cohorts)), 2):
        if len(pairs := patients_in_both(cohorts[first], cohorts[second])):
            kept[second][pairs[:, 1]] = False
            same = (f"{cohorts[second].X.index[b]} = {cohorts[first].X.index[a]}" for a, b in pairs)
            shared = f"{names[second]} shares {len(pairs):,} of its patients with {names[first]}"
            notes.append(flow_note(f"{shared}, where alone they count", same, 3))
            if not cohorts[second].y["event"][kept[second]].any():
                raise CoxbenchError(f"{notes[-1]} That leaves it no event, so take it out of the pool.")
    return np.concatenate(kept), notes


def _genes(cohorts: Sequence[CohortParts], names: list[str], overlaps: list[str], notes: list[str]) -> pd.DataFrame:
    keys = common_keys([cohort.schema for cohort in cohorts])
    if keys[0].empty:
        examples = "; ".join(
            f"{name} has {some(one.schema.expression, 2)}" for name, one in zip(names, cohorts, strict=True)
        )
        raise CoxbenchError(" ".join([f"No gene is in every study: {examples}. Give probes a gene_map.", *overlaps]))
    tables = [by_key(cohort.X, own) for cohort, own in zip(cohorts, keys, strict=True)]
    genes = pd.concat(tables, ignore_index=True)
    if (keys[0] != keys[0].index).any():
        spellings = dict(zip(keys[0], keys[0].index, strict=True))
        genes.columns = [symbol_of(key, spellings[key]) for key in genes.columns]
    sizes = ", ".join(f"{name} has {len(one.schema.expression):,}" for name, one in zip(names, cohorts, strict=True))
    notes.append(flow_note(f"Kept the {genes.shape[1]:,} genes that every study measures ({sizes})"))
    notes.append("Each study has its own baseline hazard, and its genes are standardised within it.")
    if others := {name for cohort in cohorts for name in (*cohort.schema.blocks, *cohort.schema.scores)}:
        notes.append(f"Left out {some(sorted(others))}, since only expression is pooled.")
    return genes


def _covariates(cohorts: Sequence[CohortParts], names: list[str], notes: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """With the notes on those that are left out."""
    owned = [{name_key(name): cohort.X[name] for name in cohort.schema.covariates} for cohort in cohorts]
    kept, left_out = {}, []
    for key in dict.fromkeys(key for own in owned for key in own):
        columns = [own[key] for own in owned if key in own]
        lacking = [name for name, own in zip(names, owned, strict=True) if key not in own]
        if reason := f"{some(lacking)} lacks it" * bool(lacking) or _mismatch(columns):
            notes.append(flow_note(f"Left out the covariate {columns[0].name}: {reason}"))
            left_out.append(notes[-1])
        elif columns[0].dtype.kind == "f":
            kept[columns[0].name] = np.concatenate(columns)
        else:
            own = [{level: _level_key(level, key) for level in column.cat.categories} for column in columns]
            levels = {meaning: str(level) for spellings in own[::-1] for level, meaning in spellings.items()}
            spelt = {level: levels[meaning] for spellings in own for level, meaning in spellings.items()}
            cells = [spelt.get(cell) for column in columns for cell in column]
            kept[columns[0].name] = pd.Categorical(cells, list(dict.fromkeys(spelt.values())))
            if lone := [levels[one] for one in levels if sum(one in spellings.values() for spellings in own) == 1]:
                notes.append(flow_note(f"Of {columns[0].name}, only one study has {some(lone)}: check the spelling"))
    return pd.DataFrame(kept, pd.RangeIndex(sum(len(cohort.y) for cohort in cohorts))), left_out


def _level_key(level: Any, covariate: str) -> str:
    """The same for `Stage IIIA`, `iiia` and `3a`."""
    key = plain(str(level))
    key = re.sub(rf"^({re.escape(covariate)}|stage|grade|g(?=\d))[\s_:]*(?=\w)", "", key)
    return re.sub(r"^(iv|i{1,3})(?=[abc]?\d?$)", lambda roman: str(["i", "ii", "iii", "iv"].index(roman[0]) + 1), key)


def _formula(cohorts: Sequence[CohortParts], covariates: pd.DataFrame, left_out: list[str]) -> Formula | None:
    formulas = {frozenset(formula.terms): formula for one in cohorts if (formula := one.schema.formula)}
    if len(formulas) > 1:
        raise CoxbenchError(
            f"The studies have different formulas ({some(formula.text for formula in formulas.values())}). "
            "Give one for all, in dataset.formula."
        )
    formula = next(iter(formulas.values()), None)
    if formula and (lacking := [name for name in formula.columns if name not in covariates]):
        raise CoxbenchError(" ".join([f"The formula needs {some(lacking)}, which cannot be pooled.", *left_out]))
    return formula


def _mismatch(columns: list[pd.Series]) -> str:
    """Why the studies' columns of one name cannot be one covariate, if they cannot."""
    if len({column.dtype.kind for column in columns}) > 1:
        return "it is a number in some studies and a factor in others"
    if columns[0].dtype.kind == "f":
        sizes = [column.abs().median() for column in columns]
        return f"its medians ({some(f'{size:.3g}' for size in sizes)}) suggest different units" * bool(
            max(sizes) > _UNLIKE * min(sizes) > 0
        )
    levels = [
        {_level_key(level, name_key(str(column.name))) for level in column.dropna().unique()} for column in columns
    ]
    for ours, theirs in combinations((own for own in levels if len(own) > 1), 2):
        if ours.isdisjoint(theirs):
            return f"its levels are spelt differently ({some(sorted(ours), 3)} against {some(sorted(theirs), 3)})"
    return ""
