"""Results that would overwrite or outlive others."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from faulty_plugin import toy_cohort
from study_helpers import TOY, study

import coxbench
from coxbench.cli import main

QUICK = ["splits=2", "workers=0", "tracking=false"]
FILES = ["dataset=files", "dataset.expression=e.csv", "dataset.time=time", "dataset.event=event", "metrics=[cindex]"]


@pytest.fixture
def clinical(tmp_path, monkeypatch):
    """The table in c.csv, which lies beside e.csv in the working folder."""
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    cohort = toy_cohort()
    cohort.X[cohort.genes].to_csv("e.csv", index_label="id")
    table = pd.DataFrame(cohort.y, cohort.X.index).assign(age=cohort.X["age"], size=np.arange(60) % 7)
    table.to_csv("c.csv", index_label="id")
    return table


def correct(clinical):
    clinical.assign(time=clinical["time"] + np.arange(60) % 3 / 10).to_csv("c.csv", index_label="id")


def datasets():
    return sorted(set(pd.read_csv("results/results.csv")["dataset"]))


@pytest.mark.parametrize("name", ["results.csv", "report.html", "store/report.json"])
def test_a_run_replaces_neither_its_input_nor_a_file_of_the_user(name, clinical, run_here):
    Path("store").mkdir()
    shutil.copy("c.csv", name)
    assert "left alone" in run_here(*FILES, *QUICK, f"dataset.clinical={name}", "output=.", status=1)
    assert Path(name).read_bytes() == Path("c.csv").read_bytes()


def test_nor_a_figure_of_theirs(clinical, run_here):
    (mine := Path("results/figures/e/deviance.csv")).parent.mkdir(parents=True)
    mine.write_text("mine")
    assert "Left alone" in run_here(*FILES, *QUICK, "dataset.clinical=c.csv", report=True)
    assert main(["report"]) == 0
    assert mine.read_text() == "mine"


@pytest.mark.parametrize("relocate", [None, shutil.move, shutil.copytree])
def test_a_corrected_file_leaves_no_old_result_under_other_options(relocate, clinical, run_here, monkeypatch):
    command = [*FILES, *QUICK, "dataset.clinical=c.csv"]
    run_here(*command, "dataset.covariates=[age]")
    old = pd.read_csv("results/results.csv")
    if relocate:
        monkeypatch.chdir(relocate(Path.cwd(), Path.cwd().with_name("elsewhere")))
    correct(clinical)
    assert "have changed" in run_here(*command, "dataset.covariates=[age,size]")
    assert not pd.read_csv("results/results.csv")["deviance"].isin(old["deviance"]).any()


def test_an_edit_that_leaves_a_cohort_as_it_was_keeps_its_results(clinical, run_here):
    run_here(*FILES, *QUICK, "dataset.clinical=c.csv", "dataset.covariates=[age]")
    clinical.assign(size=clinical["size"] ** 2).to_csv("c.csv", index_label="id")
    run_here(*FILES, *QUICK, "dataset.clinical=c.csv", "dataset.covariates=[age,size]")
    assert len(datasets()) == 2


def test_a_report_and_a_study_from_python_notice_it_too(clinical):
    def run():
        tables = {"expression": "e.csv", "clinical": "c.csv", "time": "time", "event": "event"}
        study("ridge", coxbench.load_dataset("files", **tables), output="results")

    run()
    correct(clinical)
    assert main(["report"]) == 0
    assert datasets() == ["e [earlier data]"]
    run()
    assert datasets() == ["e"]


def test_and_an_edited_file_of_gene_sets(tmp_path):
    for method, first in (("ridge", 0), ("lasso", 1)):
        (tmp_path / "sets.gmt").write_text("\t".join(["set", "", *(f"g{gene}" for gene in range(first, 7))]))
        model = coxbench.PathwayModel(coxbench.make_method(method), gene_sets=tmp_path / "sets.gmt", nested=False)
        study({method: model}, output=tmp_path, splits=1)
    assert {"ridge [earlier data]", "lasso"} <= set(coxbench.open_study(tmp_path).results["label"])


def test_a_sweep_keeps_every_value_of_the_metrics_options(run_here, tmp_path):
    def scores(name, *options):
        run_here("-m", *TOY, *QUICK, *options, f"output={tmp_path / name}", report=name == "sweep")
        return pd.read_csv(tmp_path / name / "results.csv")

    sweep = scores("sweep", "metrics=[auc],[auc,brier]", "horizons=[0.5],[1]", "metric_options.auc.span=0.1,0.3")
    for time, span in ((0.5, 0.1), (1, 0.3)):
        alone = scores("alone", "metrics=[auc,brier]", f"horizons=[{time}]", f"metric_options.auc.span={span}")
        assert sweep[f"auc_{time} (span={span})"].equals(alone[f"auc_{time}"])
        assert sweep[f"brier (times=[{time:.1f}])"].equals(alone["brier"])


def sites(**roles):
    cohort, labels = toy_cohort(), np.arange(60) % 3
    return replace(cohort, y=coxbench.make_outcome(cohort.y["event"], cohort.y["time"], **dict.fromkeys(roles, labels)))


def test_identical_splits_count_once(caplog):
    table = study(["clinical", "ridge"], sites(group=True), splits=20)
    assert len(table) == 6 and "only 3 different splits" in caplog.text
    again = pd.concat([table, table.assign(split=table["split"] + 3)])
    assert coxbench.compare(again).genes["splits"].tolist() == [3]


def test_strata_that_are_left_out_whole_end_in_a_report(tmp_path):
    table = study(
        ["clinical", "ridge"], sites(group=True, stratum=True), splits="by_group", metrics=None, output=tmp_path
    )
    assert table["deviance"].notna().all() and table["reason"].str.contains("no baseline hazard").all()
    assert main(["report", f"output={tmp_path}"]) == 0


def test_other_patients_are_never_paired():
    table = study(["clinical", "ridge"], splits=4)
    for other in (study("clinical", splits=4, seed=1), study("clinical", toy_cohort(seed=1), splits=4)):
        mixed = pd.concat([table[table["method"] == "ridge"], other])
        assert coxbench.compare(mixed).genes["splits"].tolist() == [0]


def test_no_model_is_the_best_on_unequal_splits():
    table = study(["clinical", "ridge", "pcr"], splits=4)
    assert "lowest median" in str(coxbench.compare(table).answers["toy"].details)
    assert "lowest median" not in str(
        coxbench.compare(table.query("method != 'pcr' or split < 2")).answers["toy"].details
    )


def test_a_covariate_that_a_training_set_lacks_is_named(caplog):
    cohort = toy_cohort()
    study("clinical", replace(cohort, X=cohort.X.assign(rare=np.arange(60) == 0), clinical=["age", "rare"]), splits=3)
    assert "rare does not vary in 1 of 3 training sets" in caplog.text


def test_an_edited_kernel_reaches_its_callers(tmp_path):
    shutil.copytree(Path(coxbench.__file__).parent, tmp_path / "coxbench", ignore=shutil.ignore_patterns("__pycache__"))
    (folder := tmp_path / "coxbench" / "cox").joinpath("caller.py").write_text(
        "from coxbench.cox.algebra import kernel\nfrom coxbench.cox.callee import value\n"
        "@kernel\ndef call():\n    return value()"
    )
    for number in (1, 2):
        source = f"from coxbench.cox.algebra import kernel\n@kernel\ndef value():\n    return {number}"
        (folder / "callee.py").write_text(source)
        script = "from coxbench.cox.caller import call; print(call())"
        assert int(subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path)) == number
