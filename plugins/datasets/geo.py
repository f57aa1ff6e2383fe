"""Any series in NCBI's Gene Expression Omnibus."""

from collections.abc import Mapping, Sequence

from coxbench import Cohort, CoxbenchError
from coxbench.extend import Names, Recipe, Source, geo_cohort


def geo(
    *,
    series: Source | None = None,
    time: Names | None = None,
    event: str | None = None,
    covariates: Names = (),
    formula: str | None = None,
    impute: bool | None = None,
    scores: Names = (),
    platform: str | None = None,
    annotation: Source | bool | None = None,
    tables: Source | Sequence[Source] = (),
    expression: Source | None = None,
    name: str | None = None,
    transform: str | None = None,
    event_value: object = None,
    competing_value: object = None,
    entry: str | None = None,
    time_unit: str | None = None,
    date_format: str | None = None,
    categorical: Names | Mapping[str, object] = (),
    missing: Names = (),
    not_missing: Names = (),
    genes: Names | None = None,
    exclude: Names = (),
    strata: Names | None = None,
    group: str | None = None,
    split: str | None = None,
    test_value: object = None,
    where: Mapping[str, object] | None = None,
    recipe: Recipe | None = None,
) -> Cohort:
    """A GEO series, by accession or from its series matrix file.

    docs/geo.md explains each option.
    """
    if series is None:
        raise CoxbenchError("Set dataset.series to an accession such as GSE2034, or to a series matrix file.")
    return geo_cohort(**locals())
