import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import coxbench
from coxbench import PathwayModel, Supergenes, make_method
from coxbench.cox.likelihood import expand, whiten
from coxbench.cox.newton import fit_cox
from coxbench.cox.risk_sets import risk_sets
from coxbench.models.pathways import builder as supergenes
from coxbench.models.pathways.clusters import cluster_genes
from coxbench.models.sharing import shared_work

CLINICAL = ["age", "grade"]
SETS = {f"set{k}": [f"g{gene}" for gene in range(10 * k, 10 * k + 10)] for k in range(20)}


@pytest.fixture(scope="module")
def cohort(simulate):
    return simulate(120, 230)


def model(name="pathway_lasso", **params):
    return make_method(name, **{"clinical": CLINICAL, "gene_sets": SETS, **params})


@pytest.mark.parametrize("name", ["pathway_spca", "pathway_lasso"])
@pytest.mark.parametrize("covariates", ["genomic", "combined"])
def test_planted_sets_rank_on_top(name, covariates, simulate):
    cohort, random = simulate(200, 230, signal=1.2), np.random.default_rng(0)
    X = cohort.X.copy()
    for gene in (70, 71, 72, 73, 150, 151, 152, 153):
        X[f"g{gene}"] = X.iloc[:, 2:7].mean(axis=1) + 0.7 * random.normal(size=200)
    table = model(name, covariates=covariates).fit(X, cohort.y).pathways_.set_index("set")
    assert set(table.index[:3]) == {"set0", "set7", "set15"}
    assert set(table.loc["set7", "genes"].split(", ")[:2]) < {"g70", "g71", "g72", "g73"}
    assert table.loc["set7", "size"] == 10


def supergene_by_definition(genes, y, pairs):
    """superpc's procedure on one set, with plain fits and decompositions."""

    def strengths(rows):
        sets = risk_sets(y["time"][rows], y["event"][rows])
        at = expand(sets, np.zeros(len(rows)))
        roots = np.linalg.norm(whiten(sets, at, genes[:, rows].copy()), axis=1)
        return np.abs(genes[:, rows] @ at.residual) / (roots + np.median(roots))

    def component(rows, kept):
        own = genes[kept][:, rows]
        return np.linalg.svd(own - own.mean(axis=1, keepdims=True), full_matrices=False).U[:, 0] @ genes[kept]

    def statistic(rows, held_out, kept):
        sets = risk_sets(y["time"][held_out], y["event"][held_out], ties="efron")
        return 2 * (fit_cox(sets, component(rows, kept)[held_out]).loglik - fit_cox(sets, 0 * held_out).loglik)

    everyone, halves = np.arange(len(y)), [(rows, held_out, strengths(rows)) for rows, held_out in pairs]
    whole, means = strengths(everyone), {}
    for cut in np.linspace(np.quantile(whole, 1 - 2 / len(genes)), whole.min(), 20):
        logs = [np.log(statistic(rows, out, scores > cut)) for rows, out, scores in halves if (scores > cut).sum() > 1]
        means[cut] = np.mean(logs) if logs else -np.inf
    return component(everyone, whole >= max(means, key=means.get) * (1 - 1e-12))


def test_supergenes_are_first_supervised_components(simulate):
    cohort = simulate(80, 90)
    sets = {**dict(list(SETS.items())[:8]), "more genes than patients": list(cohort.genes)}
    step = Supergenes(clinical=CLINICAL, covariates="genomic", gene_sets=sets)
    ours, training = (
        step.fit_transform(cohort.X, cohort.y),
        make_method("ridge", clinical=CLINICAL).prepare(cohort.X, cohort.y).training,
    )
    for name, genes in sets.items():
        values = training.genes.values[cohort.genes.get_indexer(genes)]
        expected = supergene_by_definition(values, cohort.y, training.pairs(2, 0, 5))
        assert abs(np.corrcoef(ours[name], expected)[0, 1]) == pytest.approx(1, abs=1e-9)


def test_nested_supergenes_ignore_the_held_out_outcomes(cohort):
    rows, other = np.arange(90), cohort.y.copy()
    other[90:] = other[90:][::-1]

    def in_fold(y, kind):
        estimator = model()
        return getattr(estimator.builder(estimator.prepare(cohort.X, y)[2]), kind).fold(rows).genes.values

    np.testing.assert_allclose(in_fold(cohort.y, "nested"), in_fold(other, "nested"), atol=1e-9)
    assert not np.allclose(in_fold(cohort.y, "shortcut"), in_fold(other, "shortcut"))


def test_meaningless_genes_cost_next_to_nothing(simulate):
    losses = {"pathway_lasso": [], "ridge": []}
    for seed in range(9):
        cohort = simulate(210, 230, seed=seed)
        X, y = cohort.X.copy(), cohort.y
        X[cohort.genes] = np.random.default_rng(seed).permutation(X[cohort.genes].to_numpy())
        train, outcome = X[:140], y[:140]
        with shared_work():
            clinical, *others = (
                coxbench.score("deviance", y[140:], estimator.fit(train, outcome).predict(X[140:]))
                for estimator in (
                    make_method("clinical", clinical=CLINICAL),
                    model(),
                    PathwayModel(make_method("ridge", clinical=CLINICAL), gene_sets=SETS),
                )
            )
        for loss, deviance in zip(losses.values(), others, strict=True):
            loss.append(deviance - clinical)
    assert all(abs(np.median(loss)) < 1 for loss in losses.values())


def test_the_three_forms_agree(cohort):
    flat = model(nested=False, clip=0).fit(cohort.X, cohort.y)
    wrapped = PathwayModel(make_method("lasso"), clip=0, clinical=CLINICAL, gene_sets=SETS, nested=False)
    piped = make_pipeline(
        Supergenes(clinical=CLINICAL, clip=0, gene_sets=SETS), make_method("lasso", clip=0, clinical=CLINICAL)
    )
    for other in (wrapped, piped):
        np.testing.assert_allclose(other.fit(cohort.X, cohort.y).predict(cohort.X), flat.predict(cohort.X), atol=1e-7)
    inputs = pd.get_dummies(cohort.X, prefix_sep="=", dtype=float)[flat.coef_.index]
    np.testing.assert_allclose((inputs - inputs.mean()) @ flat.coef_, flat.predict(cohort.X), atol=1e-9)


def test_supervised_pca_keeps_its_own_folds_on_supergenes():
    assert model("pathway_spca").on_genes.cv == 2
    assert PathwayModel(make_method("spca")).traits.own_folds


def test_row_and_column_order_change_nothing(cohort):
    random = np.random.default_rng(0)
    rows, columns = random.permutation(120), random.permutation(232)
    shuffled = model(nested=False, shuffle=True).fit(cohort.X.iloc[rows, columns], cohort.y[rows])
    expected = model(nested=False, shuffle=True).fit(cohort.X, cohort.y)
    np.testing.assert_allclose(shuffled.predict(cohort.X), expected.predict(cohort.X), atol=1e-7)


def test_ablations_and_the_shuffled_control(cohort):
    def table(**params):
        return model("pathway_spca", nested=False, **params).fit(cohort.X, cohort.y).pathways_.set_index("set")

    plain, unscreened, shuffled = table(), table(screen_genes=False), table(shuffle=True, screen_genes=False)
    assert (plain["n_selected"] < plain["size"]).any() and (plain["weight"] == 0).any()
    assert (unscreened["n_selected"] == unscreened["size"]).all()
    assert (table(threshold=0)["weight"] != 0).all()
    assert plain.drop(index=SETS)["size"].sum() == 30 and set(table(clusters=False).index) == set(SETS)
    assert shuffled["size"].to_dict() == unscreened["size"].to_dict()
    assert set(shuffled.loc["set0", "genes"].split(", ")) != set(SETS["set0"])


def test_probes_collapse_to_their_median(cohort):
    genes = cohort.X[cohort.genes]
    probes = [genes.add_suffix("_a") - 1, genes.add_suffix("_b"), genes.add_suffix("_c") * 2 + 20]
    X = pd.concat([cohort.X[CLINICAL], *probes], axis=1).assign(several=genes["g0"], unknown=genes["g1"])
    gene_map = {f"{gene}_{probe}": gene for gene in genes for probe in "abc"} | {"several": "g0 /// g9"}
    probed = coxbench.Cohort(X, cohort.y, CLINICAL, gene_map=gene_map)
    X = probed.X
    with pytest.raises(coxbench.CoxbenchError, match=r"gene map.*schema=cohort\.schema"):
        model().fit(X, cohort.y)
    ours, expected = (
        model(nested=False, clinical=probed.clinical).fit(X, cohort.y),
        model(nested=False).fit(cohort.X, cohort.y),
    )
    np.testing.assert_allclose(ours.predict(X), expected.predict(cohort.X), atol=1e-7)
    np.testing.assert_allclose(ours.coef_[expected.coef_.index], expected.coef_, atol=1e-7)


def test_models_that_share_supergenes_build_them_once(cohort, monkeypatch):
    builds, build = [], supergenes.supergene_loadings
    monkeypatch.setattr(supergenes, "supergene_loadings", lambda *given: builds.append(1) or build(*given))
    with shared_work():
        model().fit(cohort.X, cohort.y)
        PathwayModel(make_method("ridge", clinical=CLINICAL), gene_sets=SETS).fit(cohort.X, cohort.y)
        model("pathway_spca", nested=False).fit(cohort.X, cohort.y)
    assert len(builds) == 11


def test_the_gap_statistic_finds_planted_clusters():
    random, planted = np.random.default_rng(0), np.arange(120) % 3
    labels = cluster_genes(2 * random.normal(size=(3, 50))[planted] + random.normal(size=(120, 50)), seed=0)
    assert len(set(labels)) == len(set(zip(labels, planted, strict=True))) == 3


def test_constant_genes_and_few_events_give_finite_scores(cohort):
    X, y = cohort.X.copy(), cohort.y.copy()
    X[SETS["set3"] + list(cohort.genes[200:])] = 1.0
    y["event"][np.flatnonzero(y["event"])[4:]] = False
    for name in ("pathway_spca", "pathway_lasso"):
        assert np.isfinite(model(name).fit(X, y).predict(X)).all()


@pytest.mark.parametrize("inner", ["lasso", "spls", "spca"])
def test_walking_fold_by_fold_is_walking_in_step(inner, cohort, monkeypatch):
    def in_step(folds, make_path, axis):
        paths = [make_path([fold]) for fold in folds]
        return lambda **complexity: [path(**complexity)[0] for path in paths]

    nested = PathwayModel(make_method(inner, clinical=CLINICAL, cv=3), gene_sets=SETS)
    ahead = nested.fit(cohort.X, cohort.y).cv_results_
    monkeypatch.setattr("coxbench.models.tuning.path_method.fold_by_fold", in_step)
    np.testing.assert_allclose(ahead, nested.fit(cohort.X, cohort.y).cv_results_, rtol=1e-6)


def test_nested_tuning_holds_one_folds_supergenes_at_a_time(cohort):
    random = np.random.default_rng(0)
    sets = {f"set{k}": random.choice(cohort.genes, 5, replace=False).tolist() for k in range(3000)}
    nested = model(gene_sets=sets, screen_genes=False, clusters=False)
    nested.fit(cohort.X, cohort.y)  # compiles
    tracemalloc.start()
    nested.fit(cohort.X, cohort.y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * 8 * len(sets) * len(cohort.y)  # ten folds and the whole would be 11
