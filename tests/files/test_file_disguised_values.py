"""Values that are not what they seem: codes for missing, logs, other endpoints and look-alike ids."""

import numpy as np
import pandas as pd
import pytest

import coxbench
from coxbench import CoxbenchError


def with_cell(table, value, rows=1):
    table = table.astype(object if isinstance(value, str) else float)
    table.iloc[:rows, 0] = value
    return table


@pytest.mark.parametrize("spelling", ["-999", "-999.0", "-999.000", "-9.99e2", " -999"])
@pytest.mark.parametrize("copies", [1, 150])
def test_a_declared_code_matches_by_value_in_a_file_of_any_size(spelling, copies, tables, load):
    noise = np.random.default_rng(1).normal(3, 2, (40, 60 * copies)).round(4)
    genes = with_cell(pd.DataFrame(noise, tables[0].index).add_prefix("G"), spelling, 3)
    clinical = tables[1].assign(age=[spelling, *tables[1]["age"][1:]])
    cohort = load(genes.to_csv(), clinical.to_csv(index=False), missing=[-999])
    assert (len(cohort.y), cohort.X.isna().sum().sum()) == (39, 3)


def test_a_code_matches_in_single_precision_and_for_one_gene(tables, build):
    genes = with_cell(tables[0], -999.9, 2).astype("float32")
    for missing in ([-999.9], {"GENE0": -999.9}):
        assert build(genes, missing=missing).X.isna().sum().sum() == 2


@pytest.mark.parametrize("code", [-999, 9999, 999, -99, 99, -9999.0, 999.9, -888])
def test_an_undeclared_code_in_the_genes_is_named(code, tables, build):
    with pytest.raises(CoxbenchError, match=rf"'GENE0' in patient 005 is {code:g}.*dataset.missing"):
        build(with_cell(tables[0], code))
    assert build(with_cell(tables[0], code), not_missing=[code]).X["GENE0"].iloc[0] == code


def test_among_counts_a_code_is_told_from_a_count_by_how_often_it_occurs(tables, build):
    counts = (2 ** (tables[0] + 7)).round()
    assert len(build(with_cell(counts, 999), transform="log2").y) == 40
    for code, rows in ((9999, 12), (-999, 1)):
        with pytest.raises(CoxbenchError, match=f"is {code}, which looks like a code"):
            build(with_cell(counts, code, rows), transform="log2")


def test_among_days_too(build):
    days = np.arange(40) * 170.0 + 9
    assert 999 in build(columns={"days": [999, *days[1:]]}, time="days").y["time"]
    for column in ([9999, *days[1:]], [999] * 5 + [*days[5:]]):
        with pytest.raises(CoxbenchError, match=f"days:{column[0]}"):
            build(columns={"days": column}, time="days")


@pytest.mark.parametrize("style", ["%Y-%m-%d", "%d/%m/%Y", "%Y-%m-%d %H:%M:%S"])
@pytest.mark.parametrize(("name", "date"), [("start", "1900-01-01"), ("end", "9999-12-31"), ("end", "2099-12-31")])
def test_a_stand_in_for_a_date_is_no_date(name, date, style, build):
    start = pd.Series(pd.date_range("2015-01-01", periods=40, freq="11D"))
    columns = {"start": start, "end": start + pd.to_timedelta(np.arange(40) * 37, "D")}
    columns = {key: dates.dt.strftime(style) for key, dates in columns.items()}
    columns[name][3] = pd.Timestamp(date).strftime(style)
    with pytest.raises(CoxbenchError, match=f"'{name}' of patient .* is {date}"):
        build(columns=columns, time=["start", "end"])
    assert len(build(columns=columns, time=["start", "end"], missing={name: date}).y) == 39


@pytest.mark.parametrize("event_value", [None, 1])
@pytest.mark.parametrize("code", [-999, 9, 99, -1])
def test_a_code_among_events_is_never_censored(code, event_value, build):
    columns = {"status": [0, 1, 1, code] * 10}
    with pytest.raises(CoxbenchError, match=f"dataset.missing={{status:{code}}}"):
        build(columns=columns, event_value=event_value)
    assert len(build(columns=columns, event_value=event_value, missing={"status": code}).y) == 30


@pytest.mark.parametrize(
    ("event", "censored", "third", "meaning"),
    [
        ("Dead", "Alive", "Deceased", "event"),
        ("Dead", "Alive", "died.", "event"),
        ("DOD", "NED", "Died of disease", "event"),
        ("Relapse", "No relapse", "Recurred", "event"),
        ("Dead", "Alive", "Status unknown", "left out"),
        ("1", "0", "9:Not stated", "left out"),
        ("Dead", "Alive", "Dead of disease", "asked"),
        ("Died of disease", "Living", "Dead", "asked"),
        ("Dead", "Alive", "Daed", "asked"),
        ("Dead", "Alive", "D", "asked"),
        ("Dead", "Alive", "1", "asked"),
        ("1", "0", "Dead", "asked"),
        ("Died of Disease", "Living", "Died of Other Causes", "censored"),
        ("Dead with tumor", "Alive", "Dead tumor free", "censored"),
        ("DOD", "NED", "DOC", "censored"),
        ("Relapse", "Relapse-free", "Dead without relapse", "censored"),
        ("Relapse", "none", "Relapse", "event"),
        ("Dead", "Not dead", "Lost to follow-up", "censored"),
        ("1", "0", "2", "censored"),
        ("1", "-1", "-1", "censored"),
    ],
)
def test_what_event_value_makes_of_a_third_value(event, censored, third, meaning, build):
    options = {"columns": {"status": [event, censored, censored, third] * 10}, "event_value": event}
    if meaning == "asked":
        with pytest.raises(CoxbenchError, match="may be the same as the event"):
            build(**options)
        return
    y = build(**options).y
    assert (len(y), y["event"].sum()) == {"event": (40, 20), "left out": (30, 10), "censored": (40, 10)}[meaning]


@pytest.mark.parametrize("transform", ["log2", "log_cpm"])
def test_logged_counts_are_not_logged_again(transform, tables, build):
    random = np.random.default_rng(0)
    counts = pd.DataFrame(random.poisson(random.lognormal(5, 2, 60), (40, 60)), *tables[0].axes)
    with pytest.raises(CoxbenchError, match="logged already"):
        build(np.log2(counts + 1), transform=transform)
    assert len(build(counts, transform=transform).y) == 40


def test_a_panel_of_low_unlogged_values_is_logged(tables, build):
    fpkm = pd.DataFrame(np.random.default_rng(0).lognormal(0, 0.7, (40, 60)), *tables[0].axes)
    assert fpkm.max(axis=None) < 30
    np.testing.assert_allclose(build(fpkm, transform="log2").X.iloc[:, 2:], np.log2(fpkm + 1))


def test_a_covariate_that_never_varies_is_named(build):
    assert "arm: constant at 1, so it gets no weight" in build(columns={"arm": 1}, covariates=["arm"]).describe()


@pytest.mark.parametrize(
    "name", ["DEAD_5Y", "t.rfs", "e.dmfs", "DMFS", "FU_yrs", "RFS_YEARS", "PFI.time", "survtime", "Relapse", "OS5y"]
)
def test_a_feature_named_as_an_endpoint_is_no_gene(name, tables, build):
    expression = tables[0].copy()
    expression.insert(30, name, np.random.default_rng(2).normal(3, 2, 40))
    one_table = expression.join(tables[1].set_index("id"))
    for cohort in (build(expression), build(expression.T), build(one_table, None, genes="*")):
        assert cohort.genes.tolist() == tables[0].columns.tolist()
        assert any(note.startswith("Not taken as genes") and name in note for note in cohort.notes)
    assert name in build(expression, genes=["*", name]).genes


def test_genes_with_such_names_stay(tables, build):
    names = ["OS9", "EFS", "TTR", "MET", "FUS", "MOS", "DSS1", "Contig81_RC", "Contig7", "GOBP_CELL_DEATH", "OSM"]
    expression = tables[0].rename(columns=dict(zip(tables[0], names, strict=False)))
    assert build(expression).genes.tolist() == expression.columns.tolist()


@pytest.mark.parametrize("cohort", ["tcga_blca", "tcga_kirc", "tcga_gbmlgg", "tcga_skcm"])
@pytest.mark.parametrize(
    "endpoint",
    [
        lambda rows: rows["pfi_time"],
        lambda rows: np.log(rows["pfi_time"] + 0.1),
        lambda rows: rows["pfi_event"],
        lambda rows: (rows["event"] == 1) & (rows["time"] < 1.5),
    ],
)
def test_a_real_second_endpoint_is_found_under_any_name(cohort, endpoint, real_data):
    folder = real_data / "panel" / cohort
    clinical = pd.read_csv(folder / "clinical.csv", index_col="id")
    expression = pd.read_csv(folder / "expression.csv.gz", index_col=0, nrows=200).T
    expression.insert(100, "X1234", endpoint(clinical).astype(float))
    with pytest.raises(CoxbenchError, match=r"'X1234' .*(another endpoint|reproduces)"):
        coxbench.Cohort.from_frames(expression, clinical, time="time", event="event")


def test_real_genes_and_mutations_are_not(real_data):
    glioma, roles = real_data / "panel" / "tcga_gbmlgg", {"time": "time", "event": "event"}
    files = [real_data / "cohorts/nki/expression.parquet", real_data / "panel/blca_dyrskjot/expression.csv.gz"]
    for file, genes in zip([*files, glioma / "mutation.csv.gz"], (4919, 597, 16), strict=True):
        cohort = coxbench.load_dataset("files", expression=file, clinical=file.with_name("clinical.csv"), **roles)
        assert len(cohort.genes) == genes


@pytest.mark.parametrize("rival", ["sample_id", "chip"])
def test_of_two_columns_that_hold_the_ids_the_heading_chooses(rival, tables, build):
    ids = tables[1]["id"]
    clinical = tables[1].assign(**{"id": np.roll(ids, 1), rival: ids}).rename(columns={"id": "patient_id"})
    for cohort in (build(tables[0].rename_axis(rival), clinical), build(tables[0].T, clinical, id=rival)):
        assert cohort.digest() == build().digest()
        assert f"in the clinical column {rival}" in cohort.describe()
    with pytest.raises(CoxbenchError, match=rf"'patient_id' and '{rival}' each hold.*dataset.id"):
        build(tables[0], clinical)
    assert build(tables[0], clinical.assign(patient_id=ids)).digest() == build().digest()


@pytest.mark.parametrize(
    "fields",
    ["event time start", "start stop event", "event start time", "event time strata", "event entry", "event stratum"],
)
def test_an_outcome_with_a_field_that_would_be_lost_is_refused(fields):
    y = np.ones(5, dtype=[(name, float) for name in fields.split()])
    with pytest.raises(CoxbenchError, match="y has the fields"):
        coxbench.score("cindex", y, np.arange(5))


def second_column(simulate, name, make):
    cohort, random = simulate(300, 200, signal=0), np.random.default_rng(1)
    genes = cohort.X[cohort.genes].copy()
    genes.insert(100, name, make(cohort.y["event"], random) * 1.0)
    clinical = pd.DataFrame({"time": cohort.y["time"], "event": cohort.y["event"]}, genes.index)
    return coxbench.Cohort.from_frames(genes, clinical, time="time", event="event")


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("BCR", lambda event, random: random.random(300) < np.where(event, 0.8, 0.1)),
        ("ICD10", lambda event, random: event * random.choice([1, 2, 3, 4], 300, p=[0.7, 0.1, 0.1, 0.1])),
    ],
)
def test_an_endpoint_with_a_genes_name_or_several_codes_is_refused(simulate, name, make):
    with pytest.raises(coxbench.CoxbenchError, match=f"{name}.*another endpoint"):
        second_column(simulate, name, make)


@pytest.mark.parametrize("name", ["TP53", "TTR|7276", "TTR (7276)", "EFS.1", "OS9.1", "cFos", "p-FUS"])
def test_a_prognostic_mutation_and_genes_that_resemble_endpoints_stay(simulate, name):
    cohort = (
        second_column(simulate, name, lambda event, random: random.random(300) < np.where(event, 0.6, 0.25))
        if name == "TP53"
        else second_column(simulate, name, lambda event, random: random.normal(size=300))
    )
    assert name in cohort.genes


@pytest.mark.parametrize("stray", ["DWD", "Passed away", "Unkown", "†"])
def test_an_unknown_word_beside_alive_is_not_censored(build, stray):
    with pytest.raises(coxbench.CoxbenchError, match="may be the same as the event"):
        build(columns={"status": ["Dead", "Alive", "Lost to follow-up", stray] * 10}, event_value="Dead")
    cohort = build(columns={"status": ["Dead", "Alive", "Lost to follow-up", "Dead"] * 10}, event_value="Dead")
    assert cohort.y["event"].sum() == 20


def test_a_mend_names_its_column_and_keeps_earlier_mends(build):
    columns = {"Vital status": [0, 1, 0, 9] * 10, "age": [50, 61, 72, 999] + [55] * 36}
    with pytest.raises(coxbench.CoxbenchError, match=r"'dataset.missing=\{Vital_status:9\}'"):
        build(columns=columns, event="Vital status")
    with pytest.raises(coxbench.CoxbenchError, match=r"'dataset.missing=\{Vital_status:9,age:999\}'"):
        build(columns=columns, event="Vital status", missing={"Vital_status": 9})
    assert len(build(columns=columns, event="Vital status", missing={"Vital_status": 9, "age": 999}).y) == 30


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"age": [-1] + [60] * 19 + [70] * 20}, {}),
        ({"site": [1, 2, -999, 2] * 10}, {"strata": "site"}),
        ({"grade": [1, 2, -999, 2] * 10}, {"categorical": "grade"}),
    ],
)
def test_a_code_is_no_age_level_or_stratum(build, columns, options):
    with pytest.raises(coxbench.CoxbenchError, match="looks like a code"):
        build(columns=columns, **options)


def test_ratios_to_a_reference_can_be_logged(build, tables):
    ratios = 2 ** ((tables[0] - 3) / 8)
    assert build(ratios, transform="log2").X["GENE0"].tolist() == pytest.approx(np.log2(ratios["GENE0"] + 1).tolist())
