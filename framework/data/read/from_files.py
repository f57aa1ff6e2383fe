"""A user's files as the tables that a cohort, or a set of new patients, is made from."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from coxbench.data.read.assemble import Patients, patients_from_frames
from coxbench.data.read.options import Choices
from coxbench.data.schema import Recipe
from coxbench.data.text.tables import Table, read_table
from coxbench.errors import CoxbenchError

File = str | Path


def read_tables(expression: File | None, clinical: File | None, choices: Choices) -> tuple[Table, Table | None]:
    """The expression table, and the clinical table unless the first holds both."""
    if not expression:
        raise CoxbenchError("Name the expression table: dataset.expression=FILE.")
    if clinical and clinical != expression:
        table = read_table(clinical, choices.columns)  # first, since it is the quicker to fail
        return read_table(expression, numbers=True, decimal=choices.decimal_mark), table
    return read_table(expression, choices.columns, numbers=not choices.columns, decimal=choices.decimal_mark), None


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
