"""Bayesian model averaging over linear Cox models that differ in their priors."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logsumexp, softmax

from coxbench.cox.algebra import Floats, Indices
from coxbench.cox.bayes import priors
from coxbench.cox.bayes.gene_blocks import GeneBlocks
from coxbench.cox.bayes.laplace import Posterior, laplace
from coxbench.cox.bayes.priors import NO_SPREAD, ClinicalPrior
from coxbench.cox.bayes.trust import weigh_scores
from coxbench.cox.genes import Genes
from coxbench.cox.risk_sets import RiskSets

_GRID_WINDOW = 4.0  # the grid ends where the log weight is this far below the best
_SEARCH_WINDOW = 2.0  # single genes are sought from fits this near the best
_CANDIDATES = 128
_MOST_ROUNDS = 5
_MOST_GENES_A_ROUND = 20


class Member(NamedTuple):
    """One model of the average."""

    family: str
    gene_variance: float
    single_genes: int
    log_weight: float


class Solution(NamedTuple):
    """A member's coefficients: of its family's variables, and `singles` of lone genes and then borrowed scores."""

    member: Member
    coef: Floats
    singles: Floats
    posterior: Posterior  # of the exact fit that it is, or that it adds one gene to
    log_prior: float  # of that fit


class Average(NamedTuple):
    gamma: Floats
    beta: Floats
    members: list[Member]
    trust: Floats  # the coefficient of each borrowed score, which `beta` takes in


class Family:
    """The models that spread variance over the blocks in the same `amounts`, and differ in how much there is."""

    def __init__(
        self,
        sets: RiskSets,
        clinical: ClinicalPrior,
        genes: GeneBlocks,
        amounts: Mapping[str, float],
        probability: float,
    ) -> None:
        self._sets, self._clinical, self._genes, self._amounts = sets, clinical, genes, amounts
        self._name, self._log_prior = " + ".join(amounts) or "none", float(np.log(probability))
        spread, self._gene_weights = genes.variables(amounts)
        self._variables, self._size = np.concatenate([clinical.variables, spread]), len(clinical.variables)

    def weights(self, coef: Floats) -> tuple[Floats, Floats]:
        """From the coefficients of this family's variables to those of `z` and of the genes."""
        return coef[: self._size] @ self._clinical.loadings, self._gene_weights(coef[self._size :])

    def solutions(self, rival: float = -np.inf) -> Iterator[Solution]:
        """The members that matter. `rival` is the best log weight of an earlier family, without single genes."""
        if self._amounts:
            grid = self._grid()
        else:
            fit = laplace(self._sets, self._variables, self._clinical.central, np.zeros(self._size))
            grid = [self._solution(fit, 0.0, self._log_prior, [])]
        is_partial = 0 < len(self._amounts) < len(self._genes.blocks)
        best = max(rival, *(solution.member.log_weight for solution in grid))
        for solution in grid:
            yield solution
            if self._genes.blocks and not is_partial and solution.member.log_weight > best - _SEARCH_WINDOW:
                yield from self._with_single_genes(solution)

    def _grid(self) -> list[Solution]:
        """Walk up and down from the prior's median."""
        grid = [self._at_step(0, None)]
        for direction in (1, -1):
            last, step = grid[0], 0
            while last.member.log_weight > max(solution.member.log_weight for solution in grid) - _GRID_WINDOW:
                step += direction
                last = self._at_step(step, last.posterior)
                # Only the next step needs the information, which is as large as a Gram matrix.
                grid.append(last._replace(posterior=replace(last.posterior, information=np.zeros((0, 0)))))
        return grid

    def _at_step(self, step: int, near: Posterior | None) -> Solution:
        gene_variance = priors.GENE_VARIANCE.at(step)
        variance = np.full(len(self._variables), gene_variance)
        variance[: self._size] = self._clinical.central
        start = (near.coef, near.information) if near else (np.zeros(len(variance)), None)
        fit = laplace(self._sets, self._variables, variance, *start)
        return self._solution(fit, gene_variance, self._log_prior + priors.GENE_VARIANCE.log_probability(step), [])

    def _solution(self, fit: Posterior, gene_variance: float, log_prior: float, genes: list[int]) -> Solution:
        """Average `fit` over the clinical priors. Its last variables are the single `genes`."""
        log_evidences, modes = fit.under_priors(self._clinical.variances)
        log_weights = log_prior + self._clinical.log_priors + log_evidences
        log_weight = float(np.logaddexp.reduce(log_weights))
        coef, singles = np.exp(log_weights - log_weight) @ modes, np.zeros(len(self._genes.share))
        if len(self._genes.borrowed):
            change, trust, shift = weigh_scores(fit, self._genes.borrowed)
            log_weight, coef, singles = log_weight + change, coef + shift, np.append(singles, trust)
        singles[genes] = coef[len(self._variables) :]
        member = Member(self._name, gene_variance, len(genes), log_weight)
        return Solution(member, coef[: len(self._variables)], singles, fit, log_prior)

    def _with_single_genes(self, solution: Solution) -> Iterator[Solution]:
        """Add genes while each makes the model more probable, and after each refit try every candidate for one more."""
        values, divisor, chosen = self._genes.values, self._genes.divisor, list[int]()
        for _ in range(_MOST_ROUNDS):
            fit, member = solution.posterior, solution.member
            score, share = values @ fit.at.residual, self._genes.share / len(self._genes.blocks)
            share[chosen] = 0
            candidates = _largest(np.where(share > 0, score**2 / divisor, 0))
            if not len(candidates):
                return
            information, own, products = fit.adjusted(values[candidates])
            variance = priors.SINGLE_GENE_VARIANCE / divisor[candidates]
            search = _Search(score[candidates], information, variance, share[candidates], len(chosen))
            log_odds, effects = search.next_gene()
            added = search.take_probable()
            log_odds[added[:1]] = -np.inf  # the refit stands for that one
            # These odds know nothing of borrowed scores, and would count the same signal again.
            if np.isfinite(total := np.logaddexp.reduce(log_odds)) and not len(self._genes.borrowed):
                effects *= np.exp(log_odds - total)
                shift, singles = fit.solve(products @ effects), solution.singles.copy()
                singles[candidates] += effects
                singles[chosen] -= shift[len(self._variables) :]
                yield solution._replace(
                    member=member._replace(single_genes=len(chosen) + 1, log_weight=member.log_weight + total),
                    coef=solution.coef - shift[: len(self._variables)],
                    singles=singles,
                )
            if not added:
                return
            chosen = [*chosen, *candidates[added]]
            fit = laplace(
                self._sets,
                np.concatenate([fit.variables, values[candidates[added]]]),
                np.append(fit.variance, variance[added]),
                np.append(fit.coef, np.zeros(len(added))),
                np.block([[fit.information, products[:, added]], [products[:, added].T, own[np.ix_(added, added)]]])
                if len(fit.information)
                else None,
            )
            yield (solution := self._solution(fit, member.gene_variance, solution.log_prior + search.log_prior, chosen))


def _largest(values: Floats) -> Indices:
    """The positions of the largest positive values."""
    top = np.argpartition(-values, min(_CANDIDATES, len(values) - 1))[:_CANDIDATES]
    return top[values[top] > 0]


class _Search:
    """Forward selection among candidate genes, on the quadratic form of the likelihood."""

    def __init__(self, score: Floats, information: Floats, variance: Floats, share: Floats, count: int) -> None:
        self._score, self._information, self._variance, self._count = score, information, variance, count
        self._log_share = np.log(share)
        self.log_prior = 0.0  # of the genes taken, against none of them

    def _log_prior_odds(self) -> Floats:
        return self._log_share + np.log(priors.ONE_MORE_GENE * (self._count + 1))

    def next_gene(self) -> tuple[Floats, Floats]:
        """For each candidate, the log posterior odds of adding it, and its effect then."""
        precision = self._information.diagonal() + 1 / self._variance
        effects = self._score / precision
        return self._log_prior_odds() + (effects * self._score - np.log(precision * self._variance)) / 2, effects

    def take_probable(self) -> list[int]:
        taken: list[int] = []
        for _ in range(_MOST_GENES_A_ROUND):
            log_odds, effects = self.next_gene()
            if log_odds[best := int(log_odds.argmax())] < 0:
                break
            taken.append(best)
            self.log_prior += self._log_prior_odds()[best]
            row = self._information[best]
            self._score = self._score - effects[best] * row
            self._information = self._information - np.outer(row, row) / (row[best] + 1 / self._variance[best])
            self._log_share[best], self._count = -np.inf, self._count + 1
        return taken


def average(
    sets: RiskSets,
    clinical: ClinicalPrior,
    genes: Genes,
    scales: Floats,
    blocks: Mapping[str, Indices] | None = None,
    loans: Floats | None = None,
) -> Average:
    """The members' coefficients, averaged by their posterior probabilities.

    The families spread variance over no block, over each alone, and over all in the amounts that each showed alone.
    loans: sources × genes, the weights that each source gives them.
    """
    loans = np.zeros((0, genes.count)) if loans is None else loans
    features = GeneBlocks(genes, scales, blocks or {"genes": np.arange(genes.count)}, loans @ genes.values)
    several = len(features.blocks) > 1
    members: list[Member] = []
    totals, gammas, betas = [], [], []

    def add(amounts: Mapping[str, float]) -> float:
        """Returns the family's mean variance, times its probability against the first family."""
        chance = (1 - NO_SPREAD) / (len(features.blocks) + several) if amounts else NO_SPREAD
        family = Family(sets, clinical, features, amounts, chance)
        rival = max((member.log_weight for member in members if not member.single_genes), default=-np.inf)
        own, coefs, singles = zip(*(solution[:3] for solution in family.solutions(rival)), strict=True)
        within = softmax(log_weights := [member.log_weight for member in own])
        gamma, beta = family.weights(within @ coefs)
        members.extend(own)
        totals.append(logsumexp(log_weights))
        gammas.append(gamma)
        betas.append(np.append(beta, np.zeros(len(loans))) + within @ singles)
        evidence = logsumexp([m.log_weight for m in own if not m.single_genes]) - np.log(chance)
        against = members[0].log_weight - np.log(NO_SPREAD)
        return float(within @ [member.gene_variance for member in own] * expit(evidence - against))

    add({})
    shown = {name: add({name: 1.0}) for name in features.blocks}
    if several:
        add({name: max(amount / max(shown.values()), 1e-6) for name, amount in shown.items()})
    between = softmax(totals)
    beta, trust = np.split(between @ betas, [genes.count])
    return Average(between @ gammas, beta + trust @ loans, members, trust)
