import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from coxbench.cox.bayes import priors
from coxbench.cox.bayes.averaging import Family, average
from coxbench.cox.bayes.gene_blocks import GeneBlocks
from coxbench.cox.bayes.laplace import laplace
from coxbench.cox.bayes.priors import ClinicalPrior
from coxbench.cox.genes import Genes
from coxbench.cox.likelihood import log_likelihood
from coxbench.cox.newton import fit_cox
from coxbench.cox.risk_sets import risk_sets


def standardised(values):
    return (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)


def problem(count, patients=150, effects=(0.6,), ties="breslow"):
    random = np.random.default_rng(1)
    variables = standardised(random.normal(size=(count, patients)))
    time = np.ceil(8 * random.exponential(np.exp(-np.array(effects) @ variables[: len(effects)])))
    return risk_sets(time, random.random(patients) < 0.8, random.integers(2, size=patients), ties), variables


@pytest.mark.parametrize("ties", ["breslow", "efron"])
def test_evidence_matches_quadrature(ties):
    sets, variables = problem(2, ties=ties)
    variance, axis = np.array([0.3, 0.02]), np.linspace(-1.5, 1.5, 61)
    points = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    density = [log_likelihood(sets, point @ variables) for point in points]
    density += norm.logpdf(points, scale=np.sqrt(variance)).sum(axis=1)
    fit = laplace(sets, variables, variance, np.zeros(2))
    assert fit.log_evidence == pytest.approx(logsumexp(density) + 2 * np.log(0.05), abs=0.01)


def test_mode_matches_newton_from_a_poor_start():
    sets, variables = problem(40)
    variance = np.linspace(0.01, 2, 40)
    fit = laplace(sets, variables, variance, np.ones(40), information=np.zeros((40, 40)))
    np.testing.assert_allclose(fit.coef, fit_cox(sets, variables, 1 / variance).coef, atol=1e-4)


def test_changing_the_prior_is_nearly_refitting():
    sets, variables = problem(10)
    others = np.array([[0.04, 0.01, 1.0], [2.0, 2.0, 2.0]])
    evidences, modes = laplace(sets, variables, np.full(10, 0.3), np.zeros(10)).under_priors(others)
    for leading, evidence, mode in zip(others, evidences, modes, strict=True):
        refit = laplace(sets, variables, np.append(leading, np.full(7, 0.3)), np.zeros(10))
        assert evidence == pytest.approx(refit.log_evidence, abs=0.15)
        np.testing.assert_allclose(mode, refit.coef, atol=0.005)


@pytest.mark.parametrize("count", [30, 200])
def test_members_are_the_models_that_they_stand_for(count):
    """Each against a direct fit on the genes, with neither rotation nor quadratic shortcut."""
    sets, values = problem(count, patients=120, effects=(0.9,))
    genes, scales, clinical = Genes(values), np.linspace(0.5, 2, count), ClinicalPrior(values[:0], [])
    share, features = scales / scales.sum(), GeneBlocks(genes, scales, {"genes": np.arange(count)})
    family = Family(sets, clinical, features, {"genes": 1.0}, 0.5)
    checked = set()
    for solution in family.solutions():
        member, variance = solution.member, solution.member.gene_variance * share
        step = round(np.log2(member.gene_variance / priors.GENE_VARIANCE.median))
        log_prior = np.log(0.5) + priors.GENE_VARIANCE.log_probability(step)
        if list(np.flatnonzero(solution.singles)) == [0]:
            variance[0] += priors.SINGLE_GENE_VARIANCE
            log_prior += np.log(priors.ONE_MORE_GENE * share[0])
        elif member.single_genes:
            continue
        direct = laplace(sets, values, variance, np.zeros(count))
        np.testing.assert_allclose(family.weights(solution.coef)[1] + solution.singles, direct.coef, atol=1e-4)
        assert member.log_weight == pytest.approx(direct.log_evidence + log_prior, abs=0.02)
        checked.add(member.single_genes)
    assert checked == {0, 1}


def test_one_more_gene_is_the_average_of_fitting_each():
    sets, values = problem(12, patients=300, effects=(0.12, 0.12))
    features = GeneBlocks(Genes(values), np.ones(12), {"genes": np.arange(12)})
    family = Family(sets, ClinicalPrior(values[:0], []), features, {}, 0.5)
    _, one_more = family.solutions()
    fits = [laplace(sets, gene[None], np.array([priors.SINGLE_GENE_VARIANCE]), np.zeros(1)) for gene in values]
    evidences = np.array([fit.log_evidence for fit in fits])
    prior = 0.5 * priors.ONE_MORE_GENE / 12
    assert one_more.member.log_weight == pytest.approx(logsumexp(evidences) + np.log(prior), abs=0.05)
    expected = np.exp(evidences - logsumexp(evidences)) * [fit.coef[0] for fit in fits]
    np.testing.assert_allclose(one_more.singles, expected, atol=0.003)


@pytest.mark.parametrize("count", [20, 100])
def test_variables_give_each_block_its_amount_of_variance(count):
    _, values = problem(count, patients=30)
    blocks = {"a": np.arange(5), "b": np.arange(5, count)}
    variables, gene_weights = GeneBlocks(Genes(values), np.ones(count), blocks).variables({"a": 1.0, "b": 0.25})
    variance = np.repeat([1 / 5, 0.25 / (count - 5)], [5, count - 5])
    np.testing.assert_allclose(variables.T @ variables, values.T * variance @ values, atol=1e-10)
    coef = np.linspace(-1, 1, len(variables))
    np.testing.assert_allclose(gene_weights(coef) @ values, coef @ variables, atol=1e-8)


def test_a_factor_has_the_variance_of_a_number():
    level = np.arange(60) % 4 // np.where(np.arange(60) < 20, 2, 1)
    z = standardised(np.array([level == 1, level == 2, level == 3], dtype=float))
    factor = ClinicalPrior(z, [("level", range(3), True, False)])
    assert factor.central @ factor.variables.var(axis=1) == pytest.approx(priors.CLINICAL_VARIANCE.median)
    assert np.exp(factor.log_priors).sum() == pytest.approx(1, abs=1e-3)


def test_nothing_to_learn_from():
    sets, values = problem(3)
    fit = average(sets, ClinicalPrior(values[:0], []), Genes(0 * values), np.ones(3))
    assert not fit.beta.any() and [member.family for member in fit.members] == ["none"]
