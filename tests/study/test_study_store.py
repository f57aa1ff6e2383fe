import errno
import io
import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from faulty_plugin import Faulty, toy_cohort
from numba.core.compiler_lock import global_compiler_lock
from sklearn.base import BaseEstimator
from study_helpers import lines, results, stored, study

import coxbench
from coxbench.cli import main
from coxbench.study import DEFAULT_METHOD
from coxbench.study.execute.dispatch import missing_work
from coxbench.study.model_request import Request
from coxbench.study.plan import Job, Protocol, plan_cohort
from coxbench.study.store.folder import Store


def test_a_row_is_what_fitting_that_training_set_by_hand_gives(simulate, tmp_path):
    cohort = simulate()
    table = study({"mine": coxbench.make_method("ridge", penalty=50)}, cohort, output=tmp_path, metrics=["brier"])
    table = table.query("label == 'mine'").reset_index()
    (kept,) = coxbench.open_study(tmp_path).cohorts
    fit = kept.models[0].fits[1]
    train, test = kept.train_rows(fit), fit.test_rows
    model = coxbench.make_method("ridge", penalty=50, clinical=cohort.clinical)
    risk = model.fit(cohort.X.iloc[train], cohort.y[train]).predict(cohort.X.iloc[test])
    np.testing.assert_allclose(kept.prediction(fit).risk, risk, atol=1e-10)
    curves = model.predict_survival_function(cohort.X.iloc[test], return_array=True)
    np.testing.assert_allclose(kept.prediction(fit).survival(model.unique_times_), curves, atol=1e-10)
    assert table.loc[1, "deviance"] == pytest.approx(coxbench.score("deviance", cohort.y[test], risk))
    assert table.loc[1, ["method", "covariates", "label", "penalty"]].tolist() == ["ridge", "combined", "mine", 50]


def test_results_depend_on_neither_row_order_nor_the_other_models(simulate):
    cohort, order = simulate(), np.random.default_rng(0).permutation(120)
    alone = study(["ridge"], replace(cohort, X=cohort.X.iloc[order], y=cohort.y[order]))
    together = study(["pcr", "spls", "ridge"], cohort).query("method == 'ridge'")
    assert alone.query("method == 'ridge'")["deviance"].tolist() == together["deviance"].tolist()


def test_nothing_is_written_without_an_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(study(["clinical", Faulty()], covariates=["genomic", "combined"], tracking=True)) == 9
    assert not list(tmp_path.iterdir())


def test_only_what_is_missing_is_fitted(tmp_path):
    method, diary = Faulty(diary=str(tmp_path / "diary")), tmp_path / "diary"
    first = study(method, output=tmp_path)
    assert study(method, output=tmp_path).equals(first)
    assert len(lines(diary)) == 3
    assert study(method, output=tmp_path, splits=5).query("split < 3").reset_index(drop=True).equals(first)
    assert len(lines(diary)) == 5
    with_metric = study(method, output=tmp_path, splits=5, metrics=["brier", "auc"], horizons=["1y"])
    assert len(lines(diary)) == 5
    fresh = study(method, splits=5, metrics=["brier", "auc"], horizons=["1y"])
    assert with_metric[["brier", "auc_1"]].equals(fresh[["brier", "auc_1"]])


def test_other_settings_data_and_seeds_neither_reuse_nor_overwrite(tmp_path):
    changed = toy_cohort()
    changed = replace(changed, X=changed.X.assign(g1=changed.X["g1"].clip(upper=1)))
    tables = [
        study(Faulty(), output=tmp_path),
        study(Faulty(shrink=0.3), output=tmp_path),
        study(Faulty(), changed, output=tmp_path),
        study(Faulty(), output=tmp_path, seed=1),
    ]
    assert len({tuple(table["deviance"]) for table in tables}) == 4
    assert coxbench.open_study(tmp_path).results.groupby(["dataset", "label"]).size().tolist() == [3] * 7


def test_a_model_with_its_own_clinical_columns_is_not_paired_with_a_baseline_that_lacks_them():
    wider = {name: coxbench.make_method(name, clinical=["age", "g0"]) for name in ("ridge", "clinical")}
    for methods in (["clinical", wider["ridge"]], ["clinical", *wider.values()]):
        assert set(study(methods)["baseline"]) == {"", 'clinical (clinical=["age", "g0"])'}


class NeedsGenes(BaseEstimator):
    def __init__(self, missing=np.nan):
        self.missing = missing

    def fit(self, X, y):
        self.gene_ = X["g0"].name
        return self

    def predict(self, X):
        return X[self.gene_]


def test_a_baseline_that_always_fails_gets_its_mend(caplog):
    table = study(NeedsGenes, covariates="clinical", primary="rigde")
    assert set(table["label"]) == {"NeedsGenes (clinical)"}
    assert table["deviance"].isna().all()
    assert "shrinks_clinical = False" in caplog.text
    assert "primary=rigde names no" in caplog.text


def test_a_short_run_leaves_an_earlier_model_all_its_pairs(tmp_path, caplog):
    study(["clinical", Faulty()], output=tmp_path, splits=6)
    assert len(study(["clinical", Faulty(shrink=0.3)], output=tmp_path, splits=2)) == 4
    assert sorted(coxbench.compare(tmp_path).genes["splits"]) == [2, 6]
    assert "from 2 to 6 splits" in caplog.text


def test_the_primary_model_stays_and_a_late_choice_is_pointed_out(tmp_path, caplog):
    def primary(methods, **options):
        study(methods, output=tmp_path, **options)
        return coxbench.open_study(tmp_path).cohorts[0].primary_model.method

    assert primary([Faulty(), DEFAULT_METHOD]) == DEFAULT_METHOD
    assert primary("pcr", primary="pcr") == primary("clinical") == "pcr"
    assert "primary=" not in caplog.text
    assert primary(Faulty(), primary="Faulty") == "Faulty"
    assert "primary=Faulty was run here before" in caplog.text


def test_the_default_study_can_say_whether_the_genes_add():
    assert coxbench.compare(study(None)).genes[["primary", "splits"]].to_numpy().tolist() == [[True, 3]]


def test_no_model_always_pays_for_the_shared_work(tmp_path):
    (plan,) = plan_cohort(toy_cohort(), [Job(Protocol(splits=40, metrics=[]), [Request("ridge"), Request("pcr")], {})])
    ((_, tasks),) = missing_work([plan], Store(None))
    assert {task.keys[0] for task in tasks} == set(plan.estimators)


class Compiles(Faulty):
    def learn(self, training):
        with global_compiler_lock:
            time.sleep(0.5)
        return super().learn(training)


def test_compiling_is_not_counted_as_fitting():
    start = time.perf_counter()
    assert study(Compiles(), splits=1)["seconds"].max() <= time.perf_counter() - start - 0.5


def test_a_store_of_format_1_opens_whole(tmp_path):
    """The fixture was written by the first release, from simulated data. Never make it again."""
    shutil.unpack_archive(Path(__file__).with_name("format_1.zip"), tmp_path)
    kept = pd.read_csv(tmp_path / "results.csv", keep_default_na=False, na_values=[""])
    opened = coxbench.open_study(tmp_path)
    again = pd.read_csv(io.StringIO(opened.results.to_csv()), keep_default_na=False, na_values=[""])
    pd.testing.assert_frame_equal(again[kept.columns], kept)
    (cohort,) = opened.cohorts
    fit = cohort.primary_model.fits[0]
    prediction = cohort.prediction(fit)
    assert coxbench.score("deviance", prediction.y, prediction.risk) == pytest.approx(fit.scores["deviance"])
    assert (np.diff(prediction.survival([1, 5])) < 0).all()
    assert any(model.whole_fit and model.whole_fit.pathways for model in cohort.models)
    assert all(bool(model.on_genes) == bool(model.fits[0].pathways) for model in cohort.models if model.fits[0].ok)
    assert main(["report", f"output={tmp_path}"]) == 0
    assert "lacks the test of added value" in str(coxbench.compare(tmp_path))
    assert "Verweij" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert cohort.primary_model.label in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_combined_model_finds_its_baseline(tmp_path):
    methods = {"plain": coxbench.make_method("clinical"), "a": "ridge", "b": "ridge", "c": Faulty()}
    study(methods, output=tmp_path, primary="ridge")
    (cohort,) = coxbench.open_study(tmp_path).cohorts
    assert [model.label for model in cohort.models] == ["plain", "a", "b", "c"]
    assert [cohort.baseline(model) for model in cohort.models] == [None, *[cohort.models[0]] * 3]
    assert cohort.primary_model.label == "a"


def test_a_full_disk_leaves_whole_results_and_the_next_run_completes_them(tmp_path, monkeypatch):
    def fills_up(path, text, **options):
        is_full = len(stored(tmp_path / "full")) == 2
        path.write_bytes(text.encode()[: 50 if is_full else None])
        if is_full:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "write_text", fills_up)
        study(Faulty(), output=tmp_path / "full", workers=1)
    assert len(coxbench.open_study(tmp_path / "full").results) == 2
    assert not list(tmp_path.rglob("*.partial"))
    study(Faulty(), output=tmp_path / "full")
    study(Faulty(), output=tmp_path / "clean")
    assert results(tmp_path / "full") == results(tmp_path / "clean")


def test_a_cut_off_record_is_fitted_again(tmp_path):
    first = study(Faulty(), output=tmp_path)
    path, content = stored(tmp_path).popitem()
    path.write_bytes(content[:50])
    assert study(Faulty(), output=tmp_path)["deviance"].equals(first["deviance"])


def test_a_store_of_another_format_is_refused(tmp_path):
    study(Faulty(), output=tmp_path)
    (tmp_path / "store" / "format.json").write_text('{"format": 99}')
    with pytest.raises(coxbench.CoxbenchError, match="format 99"):
        study(Faulty(), output=tmp_path)


def test_a_label_cannot_run_as_a_formula(tmp_path):
    study({"=1+1": Faulty()}, output=tmp_path)
    assert ",'=1+1," in (tmp_path / "results.csv").read_text()
