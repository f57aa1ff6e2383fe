"""A user's files as the tables that a cohort, or a set of new patients, is made from."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from coxbench.data.assemble import Patients, patients_from_frames
from coxbench.data.choices import Choices, Recipe
from coxbench.data.tables import read_matrix, read_table
from coxbench.errors import CoxbenchError

File = str | Path


def read_tables(
    expression: File | None, clinical: File | None, choices: Choices
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The expression table, and the clinical table unless the first holds both."""
    if not expression:
        raise CoxbenchError("Name the expression table: dataset.expression=FILE.")
    if clinical and clinical != expression:
        table = read_table(clinical, choices.columns)  # first, since it is the quicker to fail
        return read_matrix(expression, choices.decimal_mark), table
    if choices.columns:
        return read_table(expression, choices.columns), None
    return read_matrix(expression, choices.decimal_mark), None


def read_patients(
    recipe: Recipe,
    known_genes: Collection[str],
    *,
    expression: File | None = None,
    clinical: File | None = None,
    gene_map: File | None = None,
    name: str | None = None,
    **options: Any,
) -> Patients:
    """Patients to score, from the options of the `files` dataset. A model brings its own gene map."""
    tables = read_tables(expression, clinical, Choices.for_scoring(recipe, options))
    return patients_from_frames(*tables, recipe=recipe, known_genes=known_genes, **options)
