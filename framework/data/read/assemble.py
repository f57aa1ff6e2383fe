"""From a user's two tables to the parts of a cohort, or to new patients for a model to score."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from coxbench.data.checks import leaks, strays
from coxbench.data.notes import flow_note
from coxbench.data.outcome import make_outcome
from coxbench.data.read.blocks import patients_of, read_blocks
from coxbench.data.read.covariates import read_covariates, read_labels, read_scores, read_test_rows, refuse_coded_labels
from coxbench.data.read.expression import read_gene_map, read_values
from coxbench.data.read.join import join
from coxbench.data.read.options import Choices, listed
from coxbench.data.read.outcome_columns import read_outcome
from coxbench.data.read.selection import rows_where
from coxbench.data.read.transform import recipe_of, transformed
from coxbench.data.schema import LowExpression, Recipe, Schema, among
from coxbench.data.text.cells import find_column
from coxbench.data.text.tables import Table
from coxbench.errors import CoxbenchError, some


@dataclass(frozen=True)
class Patients:
    """Patients without an outcome. `strata` is row for row with `X`, where it was asked for.

    incomplete: by id, what each patient who was left out lacks.
    """

    X: pd.DataFrame
    strata: list[str] | None
    incomplete: dict[str, list[str]]
    notes: list[str]


def cohort_fields(
    expression: pd.DataFrame | Table | None,
    clinical: pd.DataFrame | Table | None,
    gene_map: pd.DataFrame | Mapping[str, str] | None,
    choices: Choices,
) -> dict[str, Any]:
    """The arguments of `Cohort`."""
    notes: list[str] = []
    gene_map = expression.gene_map if gene_map is None and isinstance(expression, Table) else gene_map
    expression, clinical, of_genes, decimal = _with_marks(expression, clinical, choices)
    genes, table = join(expression, clinical, choices, decimal, notes)
    for option in ("time", "event"):
        if not listed(getattr(choices, option)):
            raise CoxbenchError(f"Name the {option} column in dataset.{option}: one of {some(table.columns, 20)}.")
    genes, table = _selected(genes, table, choices, decimal, notes)
    roles = _roles(table, choices)
    outcome, unit = read_outcome(table, choices, decimal, notes)
    roles = roles.assign(**outcome)
    covariates, scores = read_covariates(table, choices, decimal), read_scores(table, choices, decimal)
    if not choices.recipe:
        genes = strays.without_named_outcomes(genes, listed(choices.genes), notes)
    genes = read_values(genes, choices, of_genes, notes)
    probes = None if gene_map is None else read_gene_map(gene_map, genes.columns, notes)
    if choices.platform:
        measured = choices.platform.has(Schema({}, genes.columns.unique(), gene_map=probes))
        notes.append(choices.platform.note(measured))
        genes = genes.loc[:, among(genes.columns, genes.columns.unique()[measured])]
    if expression is not None and not genes.shape[1]:
        raise CoxbenchError("No genes are left. If one table holds everything, give it alone, with dataset.genes.")
    lacking = _lacking(genes, roles, scores, *[covariates] * (not choices.impute))
    genes, table, roles, covariates, scores = _complete(lacking, notes, genes, table, roles, covariates, scores)
    if not roles["event"].any():
        raise CoxbenchError(f"None of the {len(roles):,} patients has an event. Check dataset.event_value.")
    y = make_outcome(**{name: roles[name] for name in outcome}, stratum=roles.get("strata"), group=roles.get("group"))
    leaks.refuse_repeated_patients(table, roles.get("group"))
    if choices.covariates:
        leaks.refuse_outcome_copies(pd.get_dummies(covariates, prefix_sep="="), y, "It cannot be a covariate.")
    leaks.refuse_outcome_copies(scores, y, "It cannot be a score.")
    leaks.refuse_outcome_copies(genes, y, "Name it in dataset.exclude.")
    if not choices.recipe and genes.size:  # a saved model reads only its own genes
        strays.refuse_second_endpoints(genes, y, listed(choices.genes))
        strays.refuse_clinical_features(genes, listed(choices.genes))
    recipe = recipe_of(genes, choices)
    recipe["missing"] = choices.missing_codes
    if choices.not_missing:
        recipe["not_missing"] = listed(choices.not_missing)
    genes = transformed(genes, choices, notes)
    if choices.transform in ("log2", "log_cpm"):
        leaks.refuse_outcome_copies(genes, y, "Name it in dataset.exclude.")
    leaks.refuse_twins(genes, roles.get("group"))
    genes, low_expression = (genes, None) if choices.recipe or not genes.size else _usable(genes, choices, notes)
    needed = choices.recipe.get("blocks", ()) if choices.recipe else choices.blocks
    blocks, recipe["blocks"] = read_blocks(choices, needed, genes.index, None if choices.recipe else y, notes)
    if clash := genes.columns.intersection(scores.columns).tolist():
        raise CoxbenchError(f"{some(clash)} is both a score and a gene. Name it in dataset.exclude, or rename one.")
    for name in covariates.select_dtypes("category").columns.difference(list(choices.recipe.get("covariates", ()))):
        covariates[name] = covariates[name].cat.remove_unused_categories()
    ids = _distinct_ids(genes)
    measured_names = set(genes.columns.tolist() if probes else ())
    probes = probes and {probe: gene for probe, gene in probes.items() if probe in measured_names}
    return {
        "X": pd.concat([part.set_axis(ids) for part in (covariates, scores, genes, *blocks.values())], axis=1),
        "y": y,
        "clinical": list(covariates),
        "formula": choices.formula,
        "impute": choices.impute,
        "blocks": {name: block.columns for name, block in blocks.items()},
        "scores": list(scores),
        "time_unit": unit,
        "test_ids": _test_ids(roles.set_axis(ids), choices) if choices.split else None,
        "schema": Schema({}, genes.columns, gene_map=probes, low_expression=low_expression, reading=recipe),
        "notes": notes,
    }


def patients_from_frames(
    expression: pd.DataFrame | Table | None,
    clinical: pd.DataFrame | Table | None = None,
    *,
    recipe: Recipe,
    known_genes: Collection[str],
    **options: Any,
) -> Patients:
    """Read new patients as a model's training cohort was read. Options about the outcome are ignored.

    A factor has the training levels first, then any new ones. Nothing here looks across patients.
    """
    choices, notes = Choices.for_scoring(recipe, options), list[str]()
    expression, clinical, of_genes, decimal = _with_marks(expression, clinical, choices)
    needed = [*choices.covariates, *choices.scores]
    if clinical is None and needed and (expression is None or not set(needed) & set(expression.columns)):
        raise CoxbenchError(f"The model needs {some(needed)}. Give their table in dataset.clinical.")
    if (
        clinical is None
        and expression is None
        and (first := next(iter(recipe.get("blocks", ())), "")) in choices.blocks
    ):
        clinical = patients_of(choices.blocks[first], first, known_genes)
    # A model without genes still has to find the patients in a lone table.
    genes, table = join(
        expression, clinical, choices, decimal, notes, [*known_genes, *recipe.get("library", ())] or [""]
    )
    genes, table = _selected(genes, table, choices, decimal, notes)
    if not genes.index.is_unique:
        raise CoxbenchError(f"Give each sample its own id: {some(genes.index[genes.index.duplicated()])} repeats.")
    covariates = read_covariates(table, choices, decimal)
    genes, roles = read_values(genes, choices, of_genes, notes), _roles(table, choices)
    scores = read_scores(table, choices, decimal)
    lacking = _lacking(genes, roles, scores, *[covariates] * (not choices.impute))
    incomplete = {
        id: lacking.columns[row].tolist()
        for id, row in zip(lacking.index, lacking.to_numpy(), strict=True)
        if row.any()
    }
    genes, roles, covariates, scores = _complete(lacking, notes, genes, roles, covariates, scores)
    blocks = read_blocks(choices, recipe.get("blocks", ()), genes.index, None, notes, known_genes)[0]
    X = pd.concat([covariates, scores, transformed(genes, choices, notes), *blocks.values()], axis=1)
    return Patients(X, roles["strata"].tolist() if choices.strata else None, incomplete, notes)


def _with_marks(
    expression: pd.DataFrame | Table | None, clinical: pd.DataFrame | Table | None, choices: Choices
) -> tuple[pd.DataFrame | None, pd.DataFrame | None, str | None, str | None]:
    """The two frames, and the decimal mark of the genes and of the clinical columns."""
    first, second = (table if isinstance(table, Table) else Table(table) for table in (expression, clinical))
    marks = (choices.decimal_mark or table.decimal for table in (first, first if clinical is None else second))
    return first.frame, second.frame, next(marks), next(marks)


def _selected(
    genes: pd.DataFrame, table: pd.DataFrame, choices: Choices, decimal: str | None, notes: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    if not choices.where:
        return genes, table
    kept = rows_where(table, choices.where, decimal, notes)
    return genes[kept], table[kept]


def _roles(table: pd.DataFrame, choices: Choices) -> pd.DataFrame:
    """The strata, group and split columns that were asked for. Several strata columns are crossed."""
    roles = pd.DataFrame(index=table.index)
    for role in ("strata", "group", "split"):
        if names := listed(getattr(choices, role)):
            found = [table[find_column(table, name, f"dataset.{role}")] for name in names]
            for column in found:
                refuse_coded_labels(column, choices)
            columns = list(map(read_labels, found))
            roles[role] = [None if pd.isna(list(row)).any() else "/".join(row) for row in zip(*columns, strict=True)]
    return roles


def _lacking(genes: pd.DataFrame, *needed: pd.DataFrame) -> pd.DataFrame:
    """Patients × the things that some model needs."""
    lacking: dict[Any, Any] = {}
    for name, column in (item for table in needed for item in table.items()):
        lacking[name] = lacking.get(name, False) | column.isna().to_numpy()
    lacking["expression"] = np.isnan(genes.to_numpy(float)).all(axis=1) & bool(genes.shape[1])
    return pd.DataFrame(lacking, genes.index)


def _complete(lacking: pd.DataFrame, notes: list[str], *tables: pd.DataFrame) -> list[pd.DataFrame]:
    """The tables without the patients who lack anything."""
    left_out = lacking.to_numpy().any(axis=1)
    reasons = ", ".join(f"{rows.sum():,} lack {name}" for name, rows in lacking.items() if rows.any())
    if left_out.all():
        raise CoxbenchError(f"No patient is complete: of {len(lacking):,}, {reasons or 'none has an id'}.")
    if not left_out.any():
        return list(tables)
    notes.append(flow_note(f"Left out {left_out.sum():,} incomplete patients ({reasons})", lacking.index[left_out]))
    return [table[~left_out] for table in tables]


def _usable(genes: pd.DataFrame, choices: Choices, notes: list[str]) -> tuple[pd.DataFrame, LowExpression | None]:
    """Drop only the genes that no training set could use, so that test rows decide nothing."""
    highest, low_expression = np.fmax.reduce(genes.to_numpy(), axis=0), None
    keep = ~np.isnan(highest)
    if not keep.all():
        notes.append(f"Dropped {(~keep).sum():,} genes with no value: {some(genes.columns[~keep])}.")
    if choices.transform == "log_cpm" and choices.min_cpm and choices.min_share:
        low_expression = LowExpression(float(np.log2(choices.min_cpm + 1)), choices.min_share, genes.columns)
        keep = highest >= low_expression[0]
        notes.append(
            f"Dropped {(highest < low_expression[0]).sum():,} genes that never reach {choices.min_cpm:g} CPM. "
            f"Each fit keeps those that reach it in {choices.min_share:.0%} of its training patients."
        )
    if not keep.any():
        raise CoxbenchError(f"No genes are left. {notes[-1]}")
    genes = genes if keep.all() else genes.loc[:, keep]
    if gaps := np.isnan(genes.to_numpy()).sum():
        notes.append(f"{gaps:,} missing expression values ({gaps / genes.size:.2%}) are imputed from training rows.")
    return genes, low_expression


def _distinct_ids(genes: pd.DataFrame) -> pd.Index:
    """Number the samples that share an id by their content, so that row order does not matter."""
    if genes.index.is_unique:
        return genes.index
    totals = pd.Series(np.nansum(genes.to_numpy(), axis=1), index=genes.index)
    ranks = totals.groupby(level=0).rank(method="first")
    return pd.Index([id if rank == 1 else f"{id}#{rank:.0f}" for id, rank in ranks.items()])


def _test_ids(roles: pd.DataFrame, choices: Choices) -> list[str]:
    test = read_test_rows(roles["split"], str(choices.split), choices.test_value)
    if choices.group and (both := set(roles["group"][test]) & set(roles["group"][~test])):
        raise CoxbenchError(f"{choices.split!r} puts groups in both the train and test set: {some(sorted(both))}.")
    return roles.index[test].tolist()
