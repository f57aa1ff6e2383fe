import numpy as np
import pandas as pd
import pytest

from coxbench import CoxbenchError, make_method
from coxbench.data.units import parse_time, unit_in_name


@pytest.mark.parametrize(
    "words",
    ["0.0 1.0", "FALSE TRUE", "no Yes", "Alive DEAD", "0:LIVING 1:DECEASED", "0:DiseaseFree 1:Recurred/Progressed"],
)
def test_events_as_people_write_them(words, tables, build):
    assert build(columns={"status": np.array(words.split())[tables[1]["status"]]}).digest() == build().digest()


@pytest.mark.parametrize(
    ("name", "values", "event_value"),
    [
        ("status", [1, 2], 2),
        ("censored", [1, 0], 0),
        ("alive", ["yes", "no"], False),
        ("status", ["Living", "Died of Disease"], "died of disease"),
    ],
)
def test_ambiguous_events_ask(name, values, event_value, tables, build):
    columns = {name: np.array(values)[tables[1]["status"]]}
    with pytest.raises(CoxbenchError, match="event_value"):
        build(columns=columns, event=name)
    assert build(columns=columns, event=name, event_value=event_value).digest() == build().digest()


def test_three_event_values(build):
    columns = {"status": [0, 1, 2, 2] * 10}
    with pytest.raises(CoxbenchError, match="event_value"):
        build(columns=columns)
    assert build(columns=columns, event_value=[1, 2]).y["event"].sum() == 30
    with pytest.raises(CoxbenchError, match="No patient has '3'"):
        build(columns=columns, event_value=3)
    with pytest.raises(CoxbenchError, match="only events and empty"):
        build(columns={"status": ["dead", ""] * 20})


@pytest.mark.parametrize("style", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%Y%m%d", None])
def test_time_from_two_dates(style, tables, build):
    days = np.arange(40) * 37
    start = pd.Series(pd.date_range("2015-01-01", periods=40, freq="11D"))
    dates = {"start": start, "end": start + pd.to_timedelta(days, "D")}
    columns = {name: column.dt.strftime(style) if style else column for name, column in dates.items()}
    cohort = build(columns=columns, time=["start", "end"])
    assert cohort.time_unit == "days"
    assert dict(zip(cohort.X.index, cohort.y["time"], strict=True)) == dict(zip(tables[1]["id"], days, strict=True))


def test_ambiguous_dates_ask(build):
    options = {"columns": {"start": "01/02/2020", "end": "01/03/2020"}, "time": ["start", "end"]}
    with pytest.raises(CoxbenchError, match="date_format"):
        build(**options)
    assert set(build(**options, date_format="%d/%m/%Y").y["time"]) == {29}


def test_negative_time_names_the_patient(tables, build):
    with pytest.raises(CoxbenchError, match=r"negative for 007 \(-2\)"):
        build(columns={"os_months": tables[1]["os_months"].mask(tables[1]["id"] == "007", -2)})


def test_time_units(tables, build):
    names = ["OS_MONTHS", "days_to_death", "FollowUpYears", "time (yrs)", "OS.time", "os_5year", "birthday"]
    assert [unit_in_name(name) for name in names] == ["months", "days", "years", "years", None, None, None]
    assert [parse_time("5y", "months"), parse_time("18 months", "years"), parse_time(3, None)] == [60, 1.5, 3]
    assert build(columns={"t": tables[1]["os_months"]}, time="t").time_unit is None
    assert build(columns={"t": [f"{t} months" for t in tables[1]["os_months"]]}, time="t").digest() == build().digest()
    with pytest.raises(CoxbenchError, match="says months"):
        build(time_unit="years")
    with pytest.raises(CoxbenchError, match="time_unit"):
        parse_time("5y", None)


@pytest.mark.parametrize("spelling", ["", "NA", "n/a", "NaN", "null", ".", "?", "-", "#N/A", "[Not Available]", "'--"])
def test_missing_values_are_neither_levels_nor_text(spelling, tables, build):
    clinical = tables[1].astype(str)
    for row, name in enumerate(["age", "grade", "status", "os_months"]):
        clinical.loc[row, name] = spelling
    cohort = build(clinical=clinical)
    assert cohort.digest() == build(clinical=tables[1][4:]).digest()
    assert "4 incomplete patients (1 lack time, 1 lack event, 1 lack age, 1 lack grade)" in cohort.describe()


@pytest.mark.parametrize(("name", "cell"), [("age", ">89"), ("age", "-999"), ("grade", "None")])
def test_doubtful_cells_ask(name, cell, tables, build):
    columns = {name: [cell, *tables[1][name][1:]]}
    with pytest.raises(CoxbenchError, match=r"dataset\.missing"):
        build(columns=columns)
    assert len(build(columns=columns, missing=[cell]).y) == 39


def test_factors(build):
    def levels(values, **options):
        return build(columns={"grade": values * 10}, **options).recipe["covariates"]["grade"]

    assert levels([1, 2, 3, 10]) is None
    assert levels([1, 2, 3, 10.0], categorical=["grade"]) == ["1", "2", "3", "10"]
    assert levels([1, 2, 3, 10], categorical={"grade": 3}) == ["3", "1", "2", "10"]
    assert levels(["Male", "male ", "Male", "Female"]) == ["Female", "Male"]
    assert levels(["+", "-", "-", "NA"]) == ["+", "-"]
    assert levels(["AA", "Aa", "aa", "aa"]) == ["AA", "Aa", "aa"]
    with pytest.raises(CoxbenchError, match="no level 'lwo'"):
        levels(["low", "high"] * 2, categorical={"grade": "lwo"})


def test_missing_expression_is_left_for_training_rows_to_impute(tables, build):
    expression = tables[0].astype(object).assign(EMPTY="NA")
    expression.iloc[0, 0], expression.iloc[1] = "null", "NA"
    cohort = build(expression)
    assert cohort.X.shape == (39, 62)
    assert cohort.X.isna().sum().sum() == 1


@pytest.fixture
def counts(tables):
    return (2 ** (tables[0] + 5)).round()


def test_unlogged_values_need_a_decision(tables, counts, build):
    with pytest.raises(CoxbenchError, match="does not look logged"):
        build(counts)
    np.testing.assert_array_equal(build(counts, transform="none").X.iloc[:, 2:], counts)
    np.testing.assert_allclose(build(counts, transform="log2").X.iloc[:, 2:], np.log2(counts + 1))
    with pytest.raises(CoxbenchError, match="logged already"):
        build(tables[0], transform="log2")


def test_log_cpm_filters_on_training_rows(counts, build):
    counts = counts.assign(SILENT=0, LATE=[0] * 30 + [50] * 10)
    cohort = build(counts.assign(__no_feature=1e6), transform="log_cpm")
    expected = np.log2(counts.div(counts.sum(axis=1), axis=0) * 1e6 + 1).drop(columns="SILENT")
    genes = cohort.X[cohort.genes]
    np.testing.assert_allclose(genes, expected)
    ridge = make_method("ridge", clinical=cohort.clinical, penalty=10.0)
    assert "LATE" in ridge.fit(cohort.X, cohort.y).selected_
    assert "LATE" not in ridge.fit(cohort.X[:32], cohort.y[:32]).selected_


def test_strata_groups_and_a_given_split(tables, build):
    clinical = tables[1].sort_values("id").assign(site=["A", "B"] * 20, arm=["Training"] * 30 + ["Validation"] * 10)
    cohort = build(clinical=clinical, strata="site", split="arm")
    assert cohort.y["stratum"].tolist() == ["A", "B"] * 20
    assert cohort.test_ids == clinical["id"][30:].tolist()
    assert len(build(clinical=clinical, split="site", test_value="B", group="site").test_ids) == 20
    with pytest.raises(CoxbenchError, match="test_value"):
        build(clinical=clinical, split="site")
    with pytest.raises(CoxbenchError, match="both the train and test"):
        build(clinical=clinical, split="arm", group="site")


def test_a_missing_code_can_hold_for_one_column(build):
    columns = {"grade": [1, 2, 3, 9] * 10, "age": [9, 10, 11, 12] * 10}
    assert len(build(columns=columns, missing=[9]).y) == 20
    assert len(build(columns=columns, missing={"grade": 9}).y) == 30


@pytest.mark.parametrize("kind", ["plain", "reversed", "living have a death day", "no contact days"])
def test_tcgas_pair_of_day_counts_is_never_taken_for_dates(kind, tables, build):
    dead, days = tables[1]["status"] == 1, (tables[1]["os_months"] * 30).round() + 1
    death, contact = days.where(dead), days.where(~dead)
    if kind == "living have a death day":
        death[death.index[~dead][:3]] = 9000
    if kind == "no contact days":
        death, contact = days, contact * np.nan
    names = ["days_to_death", "days_to_last_followup"]
    found = build(columns=zip(names, (death, contact), strict=True), time=names[:: -1 if kind == "reversed" else 1])
    np.testing.assert_array_equal(found.y, build(columns={"days": days}, time="days").y)


def test_a_wrong_cell_in_a_pair_of_numbers_is_not_called_a_date(tables, build):
    dead = tables[1]["status"] == 1
    columns = {"death": dead.map({True: "12", False: ""}), "contact": dead.map({True: "", False: "40"})}
    columns["death"][dead.idxmax()] = "12x4"
    with pytest.raises(CoxbenchError, match="not a number"):
        build(columns=columns, time=list(columns))


def test_a_heading_that_explains_its_codes_is_believed(tables, build):
    status = tables[1]["status"]
    for name, column in {"vital (0: alive; 1: dead)": status, "vital (0=dead, 1=alive)": 1 - status}.items():
        np.testing.assert_array_equal(build(columns={name: column}, event=name).y, build().y)
    with pytest.raises(CoxbenchError, match="not clear which is an event"):
        build(columns={"vital (0=dead)": 1 - status}, event="vital (0=dead)")
