import numpy as np
import pandas as pd
import pytest

import coxbench
from coxbench import Cohort, CoxbenchError
from coxbench.cox.likelihood import expand
from coxbench.data.outcome import risk_sets_of
from coxbench.final.serving import ServedModel

METHODS = ["ridge", "lasso", "elastic_net", "bayes_ridge"]


def tables(patients=300, seed=0):
    """Expression and mutations matter, each in its own way, and methylation is noise."""
    random, ids = np.random.default_rng(seed), pd.Index([f"P{row:03}" for row in range(patients)], name="id")
    factor, age = random.normal(size=(2, patients))
    expression = pd.DataFrame(random.normal(size=(patients, 400)), ids).add_prefix("g")
    expression.iloc[:, :40] += factor[:, None]
    mutation = pd.DataFrame(random.random((patients, 8)) < 0.3, ids, dtype=int).add_prefix("g")
    methylation = pd.DataFrame(random.normal(size=(patients, 300)), ids).add_prefix("cg")
    time = random.exponential(5 * np.exp(-0.7 * factor - 1.5 * mutation["g0"] - 0.4 * age))
    clinical = pd.DataFrame({"age": 60 + 10 * age, "years": time, "dead": random.random(patients) < 0.8}, ids)
    return expression, clinical, {"mutation": mutation, "methylation": methylation}


def cohort_of(expression, clinical, blocks, **options):
    return Cohort.from_frames(
        expression, clinical, time="years", event="dead", covariates="age", time_unit="years", blocks=blocks, **options
    )


def fit(cohort, method="ridge", **settings):
    return coxbench.make_method(method, schema=cohort.schema, **settings).fit(cohort.X, cohort.y)


@pytest.mark.parametrize("method", METHODS)
def test_each_block_gets_its_own_shrinkage(method):
    cohort, new = cohort_of(*tables()), cohort_of(*tables(2000, seed=1))
    pooled = Cohort(pd.DataFrame(cohort.X.to_dict()), cohort.y, ["age"])
    model = fit(cohort, method)
    spread = {
        name: (new.X[columns] @ model.coef_.reindex(columns, fill_value=0)).std()
        for name, columns in cohort.schema.chosen_blocks().items()
    }
    assert spread["methylation"] < 0.15 and min(spread["expression"], spread["mutation"]) > 0.35
    if method == "ridge":
        by_block, as_one = (coxbench.score("deviance", new.y, one.predict(new.X)) for one in (model, fit(pooled)))
        assert by_block < as_one - 100


def test_ridge_is_optimal_at_the_penalties_that_it_reports():
    cohort = cohort_of(*tables())
    model = fit(cohort, clip=0, standardize=False)
    residual = expand(risk_sets_of(cohort.y), model.predict(cohort.X)).residual
    for name in ("expression", "mutation"):
        columns = cohort.schema.chosen_blocks()[name]
        penalty = model.complexity_[f"penalty_{name}"]
        np.testing.assert_allclose(residual @ cohort.X[columns], penalty * model.coef_[columns], atol=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_a_mutation_with_one_carrier_gets_little_weight(method):
    expression, clinical, blocks = tables()
    lone = (clinical["years"] == clinical["years"][clinical["dead"]].min()).astype(int)
    coef = fit(
        cohort_of(expression, clinical, {"mutation": blocks["mutation"].assign(lone=lone)}), method, clip=0
    ).coef_
    assert abs(coef["mutation:lone"]) < coef["mutation:g0"] / 3


def test_tables_in_any_layout_with_their_own_transforms_and_absent_assays():
    expression, clinical, blocks = tables()
    expected = cohort_of(expression, clinical, blocks).X
    blocks = {"mutation": blocks["mutation"].iloc[:2:-1].T, "methylation": 2 ** (blocks["methylation"] + 8) - 1}
    cohort = cohort_of(expression, clinical, blocks, transform={"methylation": "log2"})
    assert "3 of 300 patients have no mutation assay" in cohort.describe() and "P000, P001, P002" in cohort.describe()
    expected[cohort.blocks["methylation"]] += 8
    expected.loc[:"P002", cohort.blocks["mutation"]] = np.nan
    pd.testing.assert_frame_equal(cohort.X, expected)
    with pytest.raises(CoxbenchError, match=r"methylation table.*dataset\.transform\.methylation"):
        cohort_of(expression, clinical, blocks)


def test_a_matrix_of_ones_and_blanks_is_one_of_calls():
    expression, clinical, blocks = tables()
    sparse = {"mutation": blocks["mutation"].replace(0, np.nan)}
    expected = cohort_of(expression, clinical, {"mutation": blocks["mutation"]})
    pd.testing.assert_frame_equal(cohort_of(expression, clinical, sparse).X, expected.X)


def test_a_block_with_other_ids_is_refused_in_prediction():
    expression, clinical, blocks = tables()
    model = coxbench.fit_model(cohort_of(expression, clinical, blocks), "ridge", folds=0).model
    with pytest.raises(CoxbenchError, match="In the mutation table"):
        model.read(expression, clinical, blocks=blocks | {"mutation": blocks["mutation"].rename(index="x{}y".format)})


def test_an_outcome_in_a_block_is_refused():
    expression, clinical, blocks = tables()
    with pytest.raises(CoxbenchError, match=r"mutation table.*reproduces the event"):
        cohort_of(expression, clinical, {"mutation": blocks["mutation"].assign(ABC1=clinical["dead"].astype(int))})


def test_a_subset_of_blocks_is_the_cohort_without_the_others():
    expression, clinical, blocks = tables()
    cohort, alone = cohort_of(expression, clinical, blocks), cohort_of(None, clinical, {"mutation": blocks["mutation"]})
    np.testing.assert_allclose(fit(cohort, blocks=["mutation"]).predict(cohort.X), fit(alone).predict(alone.X))
    with pytest.raises(CoxbenchError, match="Did you mean 'mutation'"):
        fit(cohort, blocks=["mutations"])
    with pytest.raises(CoxbenchError, match=r"schema=cohort\.schema"):
        coxbench.make_method("ridge", clinical=["age"]).fit(cohort.X, cohort.y)


def test_the_report_shows_what_each_block_adds(tmp_path):
    coxbench.run_study(cohort_of(*tables()), "ridge", splits=4, workers=0, output=tmp_path, tracking=False, metrics=[])
    table = pd.read_csv(tmp_path / "figures/cohort/blocks.csv").set_index("block")
    assert (table.loc[["expression", "mutation"], "mean"] < -10).all() and table.at["methylation", "mean"] > -1
    assert (table["p"] < 0.01).to_dict() == {"expression": True, "mutation": True, "methylation": False}


@pytest.mark.parametrize("method", ["bayes_ridge", "signature"])
def test_a_saved_model_with_every_feature_predicts_one_patient_as_a_batch(method, tmp_path):
    def patients(seed):
        expression, clinical, blocks = tables(150, seed)
        clinical = clinical.assign(
            grade=np.resize(["a", "b", "c", None], 150), age=clinical["age"].mask(clinical["age"] > 70)
        )
        clinical["score"] = expression["g1"] + expression["g2"]
        return expression, clinical, blocks | {"mutation": blocks["mutation"].iloc[5:]}

    cohort = cohort_of(*patients(0), formula="cr(age, df=3) + grade + age:grade + score", impute=True)
    settings = {"weights": {"g0": 1, "g3": 2, "mutation:g0": 3}} if method == "signature" else {}
    final = coxbench.fit_model(cohort, coxbench.make_method(method, **settings), folds=0)
    coxbench.save_model(final.model, tmp_path / "model.json")
    model, (expression, clinical, blocks) = coxbench.load_model(tmp_path / "model.json"), patients(1)
    new = model.read(expression, clinical, blocks=blocks)
    batch = coxbench.predict_patients(model, new)
    np.testing.assert_allclose(batch["risk"], final.estimator.predict(new.X), rtol=0, atol=1e-12)
    for id in ("P000", "P003", "P007", clinical["age"].isna().idxmax()):
        own = {name: block[block.index == id] for name, block in blocks.items()}
        alone = coxbench.predict_patients(model, model.read(expression.loc[[id]], clinical, blocks=own))
        np.testing.assert_allclose(alone, batch.loc[[id]], rtol=0, atol=1e-12)
    np.testing.assert_allclose(ServedModel(model).predict(new.X).set_index("id"), batch, rtol=0, atol=1e-12)
    outside = cohort_of(expression, clinical, blocks, recipe=model.recipe, formula=cohort.formula)
    np.testing.assert_allclose(coxbench.validate_model(model, outside, resamples=0).patients["risk"], batch["risk"])
    with pytest.raises(CoxbenchError, match=r"dataset\.blocks=\{mutation:FILE\}"):
        model.read(expression, clinical)
