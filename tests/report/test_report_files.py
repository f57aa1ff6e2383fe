from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.base import BaseEstimator

import coxbench
from coxbench.cli import main
from coxbench.data.notes import shareable
from coxbench.report.build import Report
from coxbench.report.sections import accuracy
from coxbench.report.style import styled
from coxbench.report.view import View

REASONS = {"plain": "out of licence", "named": "bad row P0007", "row": "bad row [61.2 0.31 1.5 0.77]"}


class Fussy(BaseEstimator):
    def __init__(self, reason="plain"):
        self.reason = reason

    def fit(self, X, y):
        raise ValueError(REASONS[self.reason])

    def predict(self, X):
        raise NotImplementedError


def run(cohort, methods, output, **options):
    options = {"splits": 3, "workers": 0, "tracking": False, "metrics": ["deviance"]} | options
    return coxbench.run_study(cohort, methods, output=output, **options)


@pytest.fixture
def no_images(monkeypatch):
    """For tests of the tables, which need not wait for drawing."""
    monkeypatch.setattr(Figure, "savefig", lambda figure, file, **options: None)


def test_one_model_on_one_split_gets_only_the_sections_that_it_has_data_for(simulate, tmp_path):
    run(simulate(), "clinical", tmp_path, splits=1)
    assert main(["report", f"output={tmp_path}"]) == 0
    folder, of_the_test = tmp_path / "figures" / "simulated", {"added-value", "covariate-forms", "informative-genes"}
    assert {path.stem for path in folder.iterdir()} == {"deviance", "metrics", "calibration", "cohort"} | of_the_test
    assert (folder / "deviance.png").read_bytes().startswith(b"\x89PNG")
    assert "clinical median" in "".join(ElementTree.parse(folder / "deviance.svg").getroot().itertext())


@pytest.mark.usefixtures("no_images")
def test_failures_are_listed_without_quoting_patients(simulate, tmp_path):
    run(simulate(), {reason: Fussy(reason) for reason in REASONS}, tmp_path, covariates="genomic")
    page = Report(coxbench.open_study(tmp_path)).write()[0].read_text()
    assert "No model has a result" in page
    assert "out of licence" in page
    assert page.count("the reason column of results.csv") == 2
    assert "P0007" not in page + (tmp_path / "figures" / "simulated" / "failures.csv").read_text()


@pytest.mark.parametrize(("text", "ids"), [("bad row P7", ["P7"]), ("see P0007_b", ["P0007"]), ("row7", ["7"])])
def test_a_text_with_an_id_of_any_length_is_withheld(text, ids):
    assert shareable(text, ids, "withheld") == "withheld"
    assert shareable("out of licence", ids, "withheld") == "out of licence"


def test_a_count_that_only_holds_an_ids_digits_is_shown():
    assert shareable("1000 genes are absent", ["1", "10", "100"], "withheld") == "1000 genes are absent"


@pytest.mark.usefixtures("no_images")
def test_it_is_rebuilt_only_when_it_must_be_and_removes_only_its_own_files(simulate, tmp_path):
    def write():
        return Report(coxbench.open_study(tmp_path)).write()[0].stat().st_mtime_ns

    cohort = simulate()
    run(cohort, "clinical", tmp_path)
    first = write()
    assert write() == first
    mine = tmp_path / "figures" / "simulated" / "mine.png"
    mine.touch()
    run(cohort, "clinical", tmp_path, seed=1)  # the cohorts are now named after their seeds
    assert write() != first
    assert list(mine.parent.iterdir()) == [mine]


@pytest.mark.usefixtures("no_images")
def test_chen_and_wangs_tables_and_figure_data(simulate, tmp_path):
    cohort = simulate(150, 60, signal=1.5, clinical=False)
    cohort.X.rename_axis("id").to_csv(tmp_path / "genes.csv")
    pd.DataFrame(cohort.y, cohort.X.index).rename_axis("id").to_csv(tmp_path / "patients.csv")
    sets = [f"set{start}\tabout\t" + "\t".join(cohort.X.columns[start : start + 5]) for start in range(0, 50, 5)]
    (tmp_path / "sets.gmt").write_text("\n".join(sets))
    options = {
        "experiment": "chen2009",
        "dataset": "files",
        "dataset.name": "toy",
        "dataset.expression": tmp_path / "genes.csv",
        "dataset.clinical": tmp_path / "patients.csv",
        "dataset.time": "time",
        "dataset.event": "event",
        "dataset.time_unit": "years",
        "pathways": tmp_path / "sets.gmt",
        "output": tmp_path,
    }
    arguments = [f"{key}={value}" for key, value in options.items()]
    assert main(["run", *arguments, "splits=2", "workers=0", "tracking.enabled=false"]) == 0
    results = pd.read_csv(tmp_path / "results.csv").groupby("label")
    one, two, sets, auc, roc, contrasts = (
        pd.read_csv(tmp_path / "figures" / "toy" / f"{name}.csv")
        for name in ("pathway-table1", "pathway-table2", "pathway-tables3-4", "auc", "roc", "pathway-contrasts")
    )
    names = [label.split(" (")[0] for label in one["label"]]
    assert names == ["Gene SPCA", "Pathway SPCA", "Gene lasso", "Pathway lasso"]
    for table in (one, two):
        np.testing.assert_allclose(table["r2_3df"], results["r2_3df"].median()[table["label"]])
    assert two["label"].str.contains(", no ").sum() == 3
    (whole,) = (model.whole_fit for model in coxbench.open_study(tmp_path).cohorts[0].models if model.whole)
    assert sets[["set", "size", "genes"]].equals(pd.DataFrame(whole.pathways)[["set", "size", "genes"]])
    at_five = auc[auc["time"] == 5].set_index("label")["auc"]
    np.testing.assert_allclose(at_five, results["auc_5"].mean()[at_five.index])
    for label, curve in roc.groupby("label"):
        assert np.trapezoid(curve["true_positive"], curve["false_positive"]) == pytest.approx(at_five[label], abs=0.01)
    by_deviance = contrasts[contrasts["metric"] == "deviance"]
    assert by_deviance["kind"].value_counts().to_dict() == {"ablation": 3, "genes": 2, "shuffled sets": 2}
    means = results["deviance"].mean()
    expected = means[by_deviance["label"]].to_numpy() - means[by_deviance["against"]].to_numpy()
    np.testing.assert_allclose(by_deviance["mean"], expected, atol=1e-6)


@pytest.mark.usefixtures("no_images")
def test_a_true_model_is_calibrated(simulate, tmp_path):
    run(simulate(3000, 5, signal=0), "clinical", tmp_path)
    Report(coxbench.open_study(tmp_path)).write()
    groups = pd.read_csv(tmp_path / "figures" / "simulated" / "calibration.csv")
    assert groups["predicted"].max() - groups["predicted"].min() > 0.3
    np.testing.assert_allclose(groups["observed"], groups["predicted"], atol=0.06)


def test_forty_long_names_neither_overlap_nor_leave_the_figure(simulate, tmp_path):
    models = {
        f"{'A very long name, ' * (count % 8)}{count}": coxbench.make_method("univariate", n_genes=1)
        for count in range(40)
    }
    run(simulate(60, 5), models, tmp_path, splits=2)
    report = Report(coxbench.open_study(tmp_path))
    with styled():
        (exhibit,) = accuracy.deviance(View(report.study.cohorts[0], report.cohorts[0], report.comparison, None))
        texts = exhibit.figure.axes[0].texts
        boxes = [text.get_window_extent() for text in texts]
    assert len({text.get_text() for text in texts} - {"clinical"}) == 40
    assert min(box.x0 for box in boxes) > 0
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
