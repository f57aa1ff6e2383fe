import numpy as np
import pytest
from sksurv.linear_model import CoxnetSurvivalAnalysis

from coxbench import CoxbenchError, make_method


def test_elastic_net_matches_scikit_survival(simulate):
    cohort = simulate(clinical=False)
    ours = make_method("elastic_net", penalty=0.1, l1_ratio=0.3, clip=0, standardize=False).fit(cohort.X, cohort.y)
    theirs = CoxnetSurvivalAnalysis(alphas=[0.1], l1_ratio=0.3, tol=1e-14).fit(cohort.X, cohort.y)
    assert 5 < len(ours.selected_) < 60
    np.testing.assert_allclose(ours.coef_, theirs.coef_[:, 0], atol=1e-5)


def test_elastic_net_starts_its_grid_where_the_first_gene_enters(simulate):
    cohort = simulate(clinical=False)
    largest = make_method("elastic_net", l1_ratio=0.2).fit(cohort.X, cohort.y).cv_results_["penalty"][1]
    fits = (make_method("elastic_net", l1_ratio=0.2, penalty=share * largest) for share in (1.001, 0.999))
    assert [len(model.fit(cohort.X, cohort.y).selected_) for model in fits] == [0, 1]
    with pytest.raises(CoxbenchError, match="use ridge"):
        make_method("elastic_net", l1_ratio=0).fit(cohort.X, cohort.y)


@pytest.mark.parametrize("name", ["forest", "boosting"])
def test_trees_use_the_covariates_among_thousands_of_useless_genes(simulate, name):
    cohort = simulate(500, 2000, signal=0)
    X, y = cohort.X.iloc[:200], cohort.y[:200]
    risk = make_method(name, clinical=cohort.clinical, n_estimators=40, cv=2).fit(X, y).predict(cohort.X.iloc[200:])
    cox = make_method("clinical", clinical=cohort.clinical).fit(X, y).predict(cohort.X.iloc[200:])
    assert np.corrcoef(risk, cox)[0, 1] > 0.4
