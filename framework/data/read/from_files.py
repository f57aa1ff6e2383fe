"""A user's files as the tables that a cohort, or a set of new patients, is made from."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from coxbench.data.read.assemble import Patients, patients_from_frames
from coxbench.data.read.options import Choices
from coxbench.data.schema import Recipe
from coxbench.data.text.r_objects import is_r_file
from coxbench.data.text.tables import Table, read_both, read_table

type File = str | Path


def read_tables(expression: File | None, clinical: File | None, choices: Choices) -> tuple[Table | None, Table | None]:
    """The expression table if there is one, and the clinical table unless the first holds both."""
    is_one_file = expression and clinical and Path(str(expression)).resolve() == Path(str(clinical)).resolve()
    holds_both = expression and (is_one_file or is_r_file(expression))
    if holds_both and (both := read_both(str(expression), choices.columns, has_genes=bool(choices.genes))):
        return both if is_one_file or not clinical else (both[0], read_table(clinical, choices.columns))
    if expression and (not clinical or is_one_file):
        numbers = not choices.columns
        return read_table(expression, choices.columns, numbers=numbers, decimal=choices.decimal_mark), None
    table = read_table(clinical, choices.columns) if clinical else None  # first, since it is the quicker to fail
    return read_table(expression, numbers=True, decimal=choices.decimal_mark) if expression else None, table


def block_tables(choices: Choices) -> dict[str, Any]:
    """The option `blocks`, with each file read."""
    return {
        name: read_table(source, numbers=True, decimal=choices.decimal_mark)
        if isinstance(source, str | Path)
        else source
        for name, source in choices.blocks.items()
    }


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
    tables = read_tables(expression, clinical, choices := Choices.for_scoring(recipe, options))
    options["blocks"] = block_tables(choices)
    return patients_from_frames(*tables, recipe=recipe, known_genes=known_genes, **options)
