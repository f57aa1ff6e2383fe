import errno
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from faulty_plugin import Faulty, toy_cohort
from study_helpers import lines, results, stored

import coxbench
from coxbench.study.identity import describe


def study(methods, cohort=None, **options):
    options = {"splits": 3, "workers": 0, "tracking": False, "metrics": []} | options
    return coxbench.run_study(cohort or toy_cohort(), methods, **options)


def test_a_row_is_what_fitting_that_training_set_by_hand_gives(simulate, tmp_path):
    cohort = simulate()
    table = study({"mine": coxbench.make_method("ridge", penalty=50)}, cohort, output=tmp_path, metrics=["brier"])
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
    assert alone["deviance"].tolist() == together["deviance"].tolist()


def test_nothing_is_written_without_an_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(study(["clinical", Faulty()], covariates=["genomic", "combined"], tracking=True)) == 9
    assert not list(tmp_path.iterdir())


def test_only_what_is_missing_is_fitted(tmp_path):
    method, diary = Faulty(diary=str(tmp_path / "diary")), tmp_path / "diary"
    first = study(method, output=tmp_path)
    assert study(method, output=tmp_path).equals(first)
    assert len(lines(diary)) == 3
    assert study(method, output=tmp_path, splits=5).iloc[:3].equals(first)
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
    assert coxbench.open_study(tmp_path).results.groupby(["dataset", "label"]).size().tolist() == [3] * 4


def test_an_edit_to_a_class_defined_in_a_script_changes_its_key():
    def defined(helper):
        scope = {"__name__": "__main__", "Faulty": Faulty}
        exec(f"def helper(): return {helper}\nclass Mine(Faulty):\n def learn(self, t): return helper()", scope)
        return json.dumps(describe(scope["Mine"]()))

    assert defined(1) == defined(1) != defined(2)


def test_a_combined_model_finds_its_baseline(tmp_path):
    study({"plain": coxbench.make_method("clinical"), "a": "ridge", "b": "ridge", "c": Faulty()}, output=tmp_path)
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
