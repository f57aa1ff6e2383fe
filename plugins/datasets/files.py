"""Your own cohort, from CSV, TSV, xlsx, Parquet or R files."""

from collections.abc import Mapping
from pathlib import Path

from coxbench import Cohort
from coxbench.extend import Choices, File, Names, Recipe, block_tables, read_table, read_tables


def files(
    *,
    expression: File | None = None,
    clinical: File | None = None,
    time: Names | None = None,
    event: str | None = None,
    covariates: Names = (),
    formula: str | None = None,
    impute: bool | None = None,
    scores: Names = (),
    blocks: Mapping[str, File] | None = None,
    gene_map: File | None = None,
    name: str | None = None,
    id: str | None = None,
    genes: Names | File | Cohort | None = None,
    genes_in: str | None = None,
    exclude: Names = (),
    event_value: object = None,
    competing_value: object = None,
    entry: str | None = None,
    time_unit: str | None = None,
    date_format: str | None = None,
    categorical: Names | Mapping[str, object] = (),
    missing: Names | Mapping[str, object] = (),
    not_missing: Names = (),
    decimal: str | None = None,
    transform: str | Mapping[str, str] | None = None,
    min_cpm: float = Choices.min_cpm,
    min_share: float = Choices.min_share,
    strata: Names | None = None,
    group: str | None = None,
    split: str | None = None,
    test_value: object = None,
    where: Mapping[str, object] | None = None,
    recipe: Recipe | None = None,
) -> Cohort:
    """Your own expression and clinical tables, joined by patient id.

    docs/your-data.md explains each option.
    """
    options = dict(locals())
    for not_a_choice in ("expression", "clinical", "gene_map", "name"):
        del options[not_a_choice]
    tables = read_tables(expression, clinical, choices := Choices.of(options))
    options["blocks"] = block_tables(choices)
    return Cohort.from_frames(
        *tables,
        gene_map=read_table(gene_map).frame if gene_map else None,
        name=str(name or Path(str(expression or clinical).removesuffix(".gz")).stem),
        **options,
    )
