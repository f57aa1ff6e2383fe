import json

import numpy as np
import pandas as pd
import pytest

from coxbench import Cohort, CoxbenchError, make_outcome, run_study
from coxbench.data.read.from_files import read_patients


def test_tables_are_joined_by_id(tables, build):
    expression, clinical = tables
    cohort = build(expression[2:], clinical[clinical["id"] != "044"])
    assert cohort.X.index[0] == "007"
    assert cohort.y["time"].tolist() == clinical.set_index("id").loc[cohort.X.index, "os_months"].tolist()
    for part in (
        "37 patients",
        "no clinical row: 044",
        "2 left out with no expression",
        "age: number",
        "grade: factor",
    ):
        assert part in cohort.describe()


def test_tables_are_never_joined_by_position(tables, build, load):
    expression, clinical = tables[0].reset_index(drop=True), tables[1].drop(columns="id")
    with pytest.raises(CoxbenchError, match="by position"):
        build(expression, clinical)
    with pytest.raises(CoxbenchError, match="by position"):
        load(expression.to_csv(), clinical.to_csv())
    with pytest.raises(CoxbenchError, match="share no patient id"):
        build(tables[0].add_prefix("S", axis=0))


@pytest.mark.parametrize(("ours", "theirs"), [("MB.{}", "MB-{}"), ("X{}", "{}"), ("0{}", "{}"), ("p{}", "P{}")])
def test_near_misses_match(ours, theirs, tables, build):
    columns = {"id": tables[1]["id"].map(theirs.format)}
    cohort = build(tables[0].rename(ours.format), columns=columns)
    assert cohort.digest() == build(tables[0].rename(theirs.format), columns=columns).digest()
    assert "40 matched despite" in cohort.describe()


def test_ambiguous_near_misses_are_named(tables, build):
    cohort = build(tables[0].rename({"005": "A.1"}), tables[1].replace({"005": "A-1", "006": "A_1"}))
    assert len(cohort.y) == 38
    assert "ambiguous: A.1 against A" in cohort.describe()


def test_numeric_ids_are_not_confused_with_entrez_ids(tables, build):
    assert build(tables[0].set_axis(range(1, 61), axis=1).T.rename_axis("gene")).X.shape == (40, 62)


def test_tcga_keeps_one_tumour_a_patient(tables, build):
    patients = "TCGA-AB-0" + tables[1]["id"]
    primary = tables[0].rename("TCGA.AB.0{}.01A.11R".format)
    others = ["TCGA-AB-0005-11A", "TCGA-AB-0005-06A", "TCGA-AB-0006-01B", "TCGA-AB-9999-10A"]
    cohort = build(pd.concat([tables[0][:4].set_axis(others) + 1, primary]), columns={"id": patients})
    assert cohort.digest() == build(tables[0].rename("TCGA-AB-0{}".format), columns={"id": patients}).digest()
    assert "2 normal or control samples and 2 further tumour" in cohort.describe()
    by_sample = pd.concat([tables[1].assign(id=patients + kind) for kind in ("-11", "-01")], ignore_index=True)
    assert build(primary, by_sample).digest() == cohort.digest()


def test_repeated_patients_must_be_grouped(tables, build):
    expression, clinical = tables
    twice = pd.concat([expression, expression[:1].iloc[:, ::-1].set_axis(expression.columns, axis=1)])
    with pytest.raises(CoxbenchError, match=r"more than once \(id 005\)"):
        build(twice)
    assert build(twice, group="id").y["group"].tolist().count("005") == 2
    assert build(twice, group="id").digest() == build(twice[::-1], group="id").digest()

    columns = {"patient_id": [f"P{row // 2}" for row in range(40)]}
    with pytest.raises(CoxbenchError, match="more than once"):
        build(columns=columns)
    assert len(build(columns=columns, group="patient_id").y) == 40

    assert build(clinical=pd.concat([clinical, clinical[:2]])).digest() == build().digest()
    with pytest.raises(CoxbenchError, match="disagree"):
        build(clinical=pd.concat([clinical, clinical[:2].assign(age=1)]))


def test_near_identical_profiles_must_be_grouped(tables, build):
    expression = tables[0].copy()
    expression.loc["020"] = expression.loc["007"] + np.random.default_rng(1).normal(0.5, 0.2, 60)
    with pytest.raises(CoxbenchError, match="near-identical in 007 and 020"):
        build(expression)
    assert len(build(expression, columns={"twin": tables[1]["id"].replace("020", "007")}, group="twin").y) == 40


def test_a_strong_batch_effect_is_not_taken_for_twins(tables, build):
    shift = np.random.default_rng(1).normal(0, 10, 60)
    assert len(build(tables[0] + np.outer(np.arange(40) % 2, shift), transform="none").y) == 40


@pytest.mark.parametrize(
    "copy",
    [
        lambda rows: 1 - rows["status"],
        lambda rows: rows["os_months"] / 12,
        lambda rows: np.log(rows["os_months"] + 0.1),
        lambda rows: rows["age"].where(rows["status"] == 1) / 10,
    ],
)
def test_a_copy_of_the_outcome_stops_the_run(copy, tables, build):
    expression = tables[0].assign(LEAK=copy(tables[1].set_index("id")))
    with pytest.raises(CoxbenchError, match="'LEAK' all but reproduces"):
        build(expression)
    assert build(expression, exclude="LEAK").digest() == build().digest()


def test_a_covariate_that_copies_the_outcome_stops_the_run(tables, build):
    with pytest.raises(CoxbenchError, match="reproduces the event"):
        build(columns={"grade": np.where(tables[1]["status"], ["cancer", "other"] * 20, "living")})


def test_clinical_columns_never_become_genes(tables, build):
    clinical = tables[1].assign(BMI=np.linspace(18, 35, 40), GENE1=["mutant", "wild type"] * 20)
    expression = tables[0].join(clinical.set_index("id")[["BMI", "age", "os_months"]])
    assert build(expression, clinical, covariates=[]).genes.tolist() == tables[0].columns.tolist()


def test_digest_follows_content(tables, build):
    expression, clinical = tables
    assert build(expression[::-1].T, clinical[::-1], name="other").digest() == build().digest()
    changed = [build(), build(expression + 1e-9), build(covariates="age"), build(categorical={"grade": "élevé"})]
    changed += [build(columns={"status": 1 - clinical["status"]}), build(strata="grade")]
    assert len({cohort.digest() for cohort in changed}) == len(changed)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.to_numpy(), "DataFrame"),
        (lambda X: X[:2], "2 rows and y has 3"),
        (lambda X: X.set_axis(["a", "a", "b"]), "ids repeat: a"),
        (lambda X: X.rename(columns={"age": "Age"}), "Did you mean 'Age'"),
        (lambda X: X.assign(sex="f"), "unlike sex"),
        (lambda X: X.assign(gene=np.inf), "infinite"),
        (lambda X: X.assign(age=[1, None, 3]), "missing for 1"),
    ],
)
def test_a_plain_cohort_checks_its_input(change, message):
    X = pd.DataFrame({"gene": [0.1, 0.2, np.nan], "age": [50, 60, 70]})
    with pytest.raises(CoxbenchError, match=message):
        Cohort(change(X), make_outcome([1, 0, 1], [1, 2, 3]), ["age"])


@pytest.mark.parametrize("genes_in", ["rows", "columns", "one table"])
def test_one_new_patient_is_read_as_in_training(genes_in, tables, build, tmp_path):
    counts = (2 ** (tables[0] + 5)).round()
    clinical = tables[1].assign(stage=[1, 2] * 20)
    cohort = build(counts, clinical, transform="log_cpm", covariates=["stage", "grade"], categorical="stage")
    one, row = counts.loc[["007"]], clinical.set_index("id").loc[["007"], ["grade", "stage"]]
    row["grade"] = row["grade"].str.upper()
    row.to_csv(tmp_path / "clinical.csv")
    {"rows": one.T, "columns": one, "one table": row.join(one)}[genes_in].to_csv(tmp_path / "new.csv")
    options = {"genes": "GENE*"} if genes_in == "one table" else {"clinical": tmp_path / "clinical.csv"}
    recipe = json.loads(json.dumps(cohort.recipe))
    patients = read_patients(recipe, ["GENE1"], expression=tmp_path / "new.csv", **options)
    pd.testing.assert_frame_equal(patients.X, cohort.X.loc[["007"]], check_index_type=False, check_column_type=False)


@pytest.mark.parametrize("index_label", [None, False])
def test_known_genes_tell_the_orientation(index_label, tables, build, tmp_path):
    one = tables[0].loc[["007"]].rename({"007": "P7"})
    for table in (one, one.T):
        table.to_csv(tmp_path / "new.csv", index_label=index_label)
        X = read_patients(build(covariates=[]).recipe, ["GENE1", "GENE2"], expression=tmp_path / "new.csv").X
        assert X.loc["P7", "GENE2"] == one.loc["P7", "GENE2"]
    with pytest.raises(CoxbenchError, match="needs age, grade"):
        read_patients(build().recipe, ["GENE1"], expression=tmp_path / "new.csv")


def test_genes_that_only_mark_the_site_add_nothing_within_strata():
    random = np.random.default_rng(0)
    site, ids = np.arange(240) % 2, pd.Index([f"P{row}" for row in range(240)], name="id")
    expression = pd.DataFrame(random.normal(size=(240, 100)) + np.outer(site, random.normal(size=100)), ids)
    clinical = pd.DataFrame({"time": random.exponential(np.exp(-1.5 * site)), "event": 1, "site": site}, ids)

    def deviance(**options):
        cohort = Cohort.from_frames(expression, clinical, time="time", event="event", **options)
        return run_study(cohort, ["ridge"], splits=5, metrics=["deviance"], workers=0)["deviance"].median()

    assert deviance() < -15
    assert deviance(strata="site") > -1
