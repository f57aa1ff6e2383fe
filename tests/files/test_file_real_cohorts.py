import numpy as np
import pandas as pd
import pytest

import coxbench


def test_dlbcl_files_are_the_built_in_cohort(real_data, tmp_path):
    folder = real_data / "cohorts" / "dlbcl"
    built_in = coxbench.load_dataset("dlbcl")
    roles = {"time": "time", "event": "event", "covariates": ["ipi"], "categorical": {"ipi": ["low", "medium"]}}
    files = coxbench.load_dataset(
        "files", expression=folder / "expression.parquet", clinical=folder / "clinical.csv", **roles
    )

    expression = pd.read_parquet(folder / "expression.parquet").sample(frac=1, random_state=0)
    expression.T.sample(frac=1, random_state=1).to_csv(tmp_path / "expression.tsv", sep="\t")
    pd.read_csv(folder / "clinical.csv").sample(frac=1, random_state=2).to_csv(tmp_path / "clinical.csv")
    shuffled = coxbench.load_dataset(
        "files", expression=tmp_path / "expression.tsv", clinical=tmp_path / "clinical.csv", **roles
    )

    def deviances(cohort):
        return coxbench.run_study(cohort, ["clinical", "ridge"], splits=2, metrics=["deviance"], workers=0)["deviance"]

    expected = deviances(built_in)
    for cohort in (files, shuffled):
        np.testing.assert_allclose(deviances(cohort), expected, rtol=1e-5)
        assert (len(cohort.y), cohort.y["event"].sum()) == (222, 127)
        rows = cohort.X.index.get_indexer(built_in.X.index)
        np.testing.assert_array_equal(cohort.y[rows], built_in.y)
        assert cohort.X["ipi"].iloc[rows].tolist() == built_in.X["ipi"].tolist()
        np.testing.assert_allclose(cohort.X.iloc[rows][files.genes], built_in.X[built_in.genes], rtol=2e-7)


def test_metabric_clinical_file(real_data, tmp_path):
    path = real_data / "cbioportal" / "data_clinical_patient.txt"
    expected = pd.read_csv(path, sep="\t", skiprows=4, index_col=0)
    # The genes are noise: only the clinical file is under test.
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(3, len(expected))), list("ABC"), expected.index)
    noise.to_csv(tmp_path / "noise.csv")
    covariates = ["AGE_AT_DIAGNOSIS", "NPI", "ER_IHC", "CELLULARITY"]
    options = {"expression": tmp_path / "noise.csv", "clinical": path, "time": "OS_MONTHS"}
    cohort = coxbench.load_dataset("files", **options, event="OS_STATUS", covariates=covariates, strata="COHORT")

    expected = expected.dropna(subset=["OS_MONTHS", "OS_STATUS", *covariates])
    assert cohort.X.index.tolist() == expected.index.tolist()
    assert cohort.time_unit == "months"
    np.testing.assert_allclose(cohort.y["time"], expected["OS_MONTHS"])
    np.testing.assert_array_equal(cohort.y["event"], expected["OS_STATUS"] == "DECEASED")
    np.testing.assert_allclose(cohort.X["NPI"], expected["NPI"])
    assert cohort.recipe["covariates"]["CELLULARITY"] == ["high", "low", "moderate"]
    with pytest.raises(coxbench.CoxbenchError, match="event_value"):
        coxbench.load_dataset("files", **options, event="VITAL_STATUS")
