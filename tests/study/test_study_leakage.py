"""Whatever the test patients hold, a study fits the same models."""

from dataclasses import replace

import numpy as np
import pytest
from study_helpers import study

import coxbench
from coxbench import registry
from coxbench.study.splits import Design

BUILT_IN = [name for name, entry in registry.entries("method").items() if entry.origin == registry.BUILT_IN]
SETS = {f"set {first}": [f"g{gene}" for gene in range(first, 30, 5)] for first in range(5)}
QUICK = {"gene_sets": SETS, "n_estimators": 5, "cv": 3, "weights": {"g0": 1, "g1": 2}}


def witness_risks(cohort, name, folder):
    """The first test patient's score, before and after all the others get new genes, ages and outcomes."""
    known = coxbench.make_method(name).get_params()
    method = coxbench.make_method(name, **{key: value for key, value in QUICK.items() if key in known})
    cohort = replace(cohort, test_ids=list(cohort.X.index[90:]))
    X, y, random = cohort.X.copy(), cohort.y.copy(), np.random.default_rng(1)
    X.loc[X.index[91:], ["age", *cohort.genes]] *= random.uniform(1, 1.3, (29, 31))
    y[91:] = random.permutation(y[91:])
    risks = []
    for number, edition in enumerate([cohort, replace(cohort, X=X, y=y)]):
        study({"tried": method}, edition, output=folder / str(number))
        models = coxbench.open_study(folder / str(number)).cohorts[0].models
        risks.append(models[0].fits[0].risk[0])
    assert risks[0] != 0
    return risks


@pytest.mark.parametrize("name", BUILT_IN)
def test_test_patients_never_inform_a_model(name, simulate, tmp_path):
    before, after = witness_risks(simulate(120, 30), name, tmp_path)
    assert before == after


def test_a_test_patient_among_the_training_rows_is_noticed(simulate, tmp_path, monkeypatch):
    rows = Design.rows
    monkeypatch.setattr(Design, "rows", lambda *given: (np.append(rows(*given)[0], 119), rows(*given)[1]))
    before, after = witness_risks(simulate(120, 30), "ridge", tmp_path)
    assert before != after


def test_scaling_by_all_patients_is_noticed(simulate, tmp_path, monkeypatch):
    from coxbench.study.execute import dispatch

    def leaking(cohort, *rest):
        genes = cohort.X[cohort.genes]
        return workload(replace(cohort, X=cohort.X.assign(**genes.clip(upper=genes.quantile(0.8), axis=1))), *rest)

    workload = dispatch.Workload
    monkeypatch.setattr(dispatch, "Workload", leaking)
    before, after = witness_risks(simulate(120, 30), "ridge", tmp_path)
    assert before != after
