import os
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import coxbench
from coxbench.cli import main

TUTORIAL = Path(__file__).parents[2] / "docs" / "own-cohort-tutorial.md"
QUICK = ["folds=2", "tracking.enabled=false"]


# MLflow's own imports and SQL raise warnings.
@pytest.mark.filterwarnings("ignore:::mlflow", "ignore::sqlalchemy.exc.SADeprecationWarning")
def test_the_tutorial_runs_as_written(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    commands, printed = [], ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text(encoding="utf-8"), re.DOTALL):
        if language == "python":
            exec(block, {})
        elif language == "sh":
            program, *arguments = shlex.split(block.replace("\\\n", " "))
            assert program == "coxbench" and main(arguments) == 0
            commands.append(arguments[0])
            printed += "".join(capsys.readouterr())
        else:
            assert not [line for line in block.splitlines() if line not in printed]
    assert commands == ["run", "fit", "predict", "validate"]
    assert list(Path("results/validation").glob("*/survival.png"))

    import mlflow.pyfunc

    (uri,) = re.findall(r"mlflow models serve .* -m (\S+)", printed)
    assert {file.suffix for file in Path("results/mlartifacts/models").rglob("*")} <= {"", ".json", ".txt", ".yaml"}
    assert not list(Path("results").rglob("*fingerprint*"))
    rows = pd.read_csv("b_clinical.csv").join(pd.read_csv("b_expression.csv", index_col=0).T, on="id")
    served = mlflow.pyfunc.load_model(uri).predict(rows)
    pd.testing.assert_frame_equal(served, pd.read_csv("predictions.csv"), rtol=0, atol=1e-12)


def test_predict_needs_no_outcome_scikit_learn_or_mlflow(ridge, outside, tmp_path):
    coxbench.save_model(ridge.model, tmp_path / "model.json")
    outside.X.head(1).set_axis(["=1+1"]).to_csv(tmp_path / "one.csv", index_label="id")
    script = (
        "import sys; from coxbench.cli import main;"
        "sys.modules.update(dict.fromkeys(['sklearn', 'sksurv', 'mlflow', 'matplotlib']));"
        "sys.exit(main(['predict', 'dataset=files', 'dataset.expression=one.csv']))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
    scores = pd.read_csv(tmp_path / "predictions.csv")
    assert scores["id"].tolist() == ["'=1+1"]
    np.testing.assert_allclose(scores["risk"], ridge.estimator.predict(outside.X.head(1)), rtol=0, atol=1e-12)


def test_a_genomic_model_needs_no_covariates(training, outside, write_files, capsys):
    formula = {"g0": "@SUM(A1)"}
    training, outside = (replace(cohort, X=cohort.X.rename(columns=formula)) for cohort in (training, outside))
    fit = ["fit", *write_files(training, "a"), "dataset.covariates=[age,grade]", "covariates=genomic", *QUICK]
    assert main(fit) == 0
    assert "'@SUM(A1)" in pd.read_csv("model.weights.csv")["gene"].tolist()
    files = write_files(replace(outside, X=outside.X[outside.genes], clinical=[]), "b")
    assert main(["predict", "dataset.expression=b.csv"]) == 0
    assert len(pd.read_csv("predictions.csv")) == 200
    assert main(["validate", *files, "dataset.covariates=[]", "resamples=0"]) == 0
    assert "not compared with the clinical model" in capsys.readouterr().err


def test_a_model_without_genes_needs_no_expression(training, outside, write_files):
    assert main(["fit", *write_files(training, "a"), "dataset.covariates=[age,grade]", "method=clinical", *QUICK]) == 0
    files = write_files(outside, "b")
    assert main(["predict", "dataset.clinical=b_clinical.csv", "predictions=alone.csv"]) == 0
    assert main(["predict", *files]) == 0
    assert Path("alone.csv").read_bytes() == Path("predictions.csv").read_bytes()


def test_no_output_replaces_a_file_of_the_user(ridge, training, write_files, capsys):
    files = write_files(training, "a")
    coxbench.save_model(ridge.model, "model.json")
    Path("notes.csv").write_text("id,risk_group\n")
    Path("scores.csv").write_text("id,risk\nA,high\n")
    Path("c.pathways.csv").write_text("my,list\n")
    os.link("a.csv", "b.weights.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for arguments in (
        ["fit", "model=a_clinical.csv"],
        ["fit", "model=notes.csv"],
        ["fit", "model=b.json"],
        ["fit", "model=c.json"],
        ["predict", "predictions=scores.csv"],
        ["predict", "predictions=./a.csv"],
        ["predict", "predictions=model.json"],
        ["predict", "predictions=notes.csv"],
    ):
        assert main([*arguments, *files]) == 1
        assert re.search("would be overwritten|left alone", capsys.readouterr().err)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_reference_pages_python_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = TUTORIAL.with_name("models.md").read_text(encoding="utf-8")
    (block,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(block, {})
    assert "survival_5" in capsys.readouterr().out
