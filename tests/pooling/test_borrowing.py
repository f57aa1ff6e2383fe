from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import coxbench
from coxbench import CoxbenchError
from coxbench.cox.bayes import trust
from coxbench.cox.bayes.laplace import laplace
from coxbench.data.outcome import risk_sets_of


@pytest.fixture(scope="module")
def deviance(study):
    """Of 1,000 new patients, after training on 80."""
    cohort = study(0, 1080)
    training = cohort.subset(slice(80))

    def of(borrow):
        model = coxbench.make_method("bayes_ridge", schema=cohort.schema, borrow=borrow).fit(training.X, training.y)
        return coxbench.score("deviance", cohort.y[80:], model.predict(cohort.X.iloc[80:]))

    return of


def test_cohorts_models_and_tables_all_help(study, deviance, tmp_path):
    source = study(1, 400, ids="entrez")
    coxbench.save_model(coxbench.fit_model(source, folds=0).model, tmp_path / "model.json")
    scores = coxbench.screen_genes(source.X, source.y, schema=source.schema)["z"]
    scores.rename_axis("gene").to_csv(tmp_path / "scores.csv")
    alone = deviance(None)
    found = [
        deviance(borrow)
        for borrow in ([source], tmp_path / "model.json", scores, tmp_path / "scores.csv", 100 * scores)
    ]
    assert found[0] < alone - 30 and found[2] < alone - 10  # a table claims less than a fitted model does
    assert found[0] == pytest.approx(found[1], abs=1) and found[2] == pytest.approx(found[3]) == found[4]


def test_useless_and_reversed_sources_cost_little(study, deviance):
    alone = deviance(None)
    assert deviance([study(1, 400, sign=0)]) < alone + 4  # 0.3 for a usual test set of 75
    assert deviance([study(1, 400, sign=-1)]) < alone + 4


def test_the_quadratic_form_gives_the_refit(study, monkeypatch):
    cohort = study(0, 600)
    z = ((cohort.X - cohort.X.mean()) / cohort.X.std()).to_numpy().T.copy()
    sets = risk_sets_of(cohort.y)
    monkeypatch.setattr(trust, "_PRIORS", [(1.0, 0.0, 0.0, 0.2)])
    without, both = (
        laplace(sets, z[:1], np.ones(1), np.zeros(1)),
        laplace(sets, z[:3], np.array([1, 0.02, 0.02]), np.zeros(3)),
    )
    change, coef, shift = trust.weigh_scores(without, z[1:3])
    assert change == pytest.approx(both.log_evidence - without.log_evidence, abs=0.15)
    np.testing.assert_allclose([*(without.coef + shift), *coef], both.coef, atol=0.004)


def test_a_source_that_shares_patients_is_refused(study):
    everyone = study(0, 240)
    cohort, source = everyone.subset(slice(130)), everyone.subset(slice(120, None), name="earlier")
    for borrow in ([source], coxbench.fit_model(source, folds=0).model):
        method = coxbench.make_method("bayes_ridge", borrow=borrow, schema=cohort.schema)
        with pytest.raises(CoxbenchError, match=r"Cannot borrow from .*earlier"):
            coxbench.run_study(cohort, method, splits=1, workers=0)
        with pytest.raises(CoxbenchError, match=r"Cannot borrow from .*earlier"):
            method.fit(cohort.X, cohort.y)


def test_a_study_shares_one_baseline_and_warns_of_a_table(study, tmp_path):
    cohort = study(0)
    table = pd.Series(1.0, cohort.genes[:30], name="paper")
    models = {"alone": "bayes_ridge", "lent": coxbench.make_method("bayes_ridge", borrow=[study(1), table])}
    results = coxbench.run_study(cohort, models, splits=2, workers=1, output=tmp_path, tracking=False, metrics=[])
    assert set(results["label"]) == {"alone", "lent", "bayes_ridge (clinical)"}
    assert (results.query("label == 'lent'")[["trust_study1", "trust_paper"]] > 0).all(axis=None)
    assert "must not have been computed" in (tmp_path / "report.html").read_text()


def test_the_saved_model_needs_no_source(study, tmp_path):
    cohort = study(0)
    pd.Series(1.0, cohort.genes[:30], name="weight").rename_axis("gene").to_csv(path := tmp_path / "scores.csv")
    fit = coxbench.fit_model(cohort, coxbench.make_method("bayes_ridge", borrow=path), folds=0)
    coxbench.save_model(fit.model, tmp_path / "model.json")
    path.unlink()
    risk = coxbench.predict_patients(coxbench.load_model(tmp_path / "model.json"), cohort)["risk"]
    np.testing.assert_allclose(risk, fit.estimator.predict(cohort.X), atol=1e-12)


def test_bad_sources_are_named(study):
    cohort, other = study(0), study(1)
    unmatched = replace(other, X=other.X.rename(columns=lambda name: name if name == "age" else f"p{name}"))
    for borrow, message in (("absent.yaml", "no file"), ([unmatched], "gene_map"), ({"NOPE": 1}, "None of these")):
        with pytest.raises(CoxbenchError, match=message):
            coxbench.run_study(cohort, coxbench.make_method("bayes_ridge", borrow=borrow), splits=1, workers=0)
    with pytest.raises(CoxbenchError, match="pathway step"):
        coxbench.run_study(
            cohort, coxbench.PathwayModel(coxbench.make_method("bayes_ridge", borrow=[other])), workers=0
        )


def test_a_saved_model_knows_the_patients_that_it_borrowed_from(study, tmp_path):
    source = study(1)
    fit = coxbench.fit_model(study(0), coxbench.make_method("bayes_ridge", borrow=[source]), folds=0)
    coxbench.save_model(fit.model, tmp_path / "model.json")
    model = coxbench.load_model(tmp_path / "model.json")
    with pytest.raises(CoxbenchError, match="study1, which the model borrowed from"):
        coxbench.validate_model(model, source, rescale=True, resamples=0)
    with pytest.raises(CoxbenchError, match="patients of this cohort, in study1"):
        coxbench.make_method("bayes_ridge", borrow=model, schema=source.schema).fit(source.X, source.y)
    assert not coxbench.validate_model(model, study(2), rescale=True, resamples=0).left_out
