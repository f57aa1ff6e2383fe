"""Installs the peers, runs them beside coxbench on the same rows and folds, and prints ratios.

    python benchmarks/speed.py [--only real|shapes] [--breast-genes genes.csv]

Our time covers the whole public call, from a DataFrame. A ratio is printed only with the answers' agreement.
"""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import peers
from problems import Problem, real, simulated, timed
from threadpoolctl import threadpool_limits

import coxbench
from coxbench import registry
from coxbench.cox.likelihood import expand
from coxbench.metrics import Scorer
from coxbench.models.sharing import shared_work

SEVEN = ["univariate", "pcr", "spcr", "pls", "spls", "ridge", "lasso"]


def row(problem: Problem, work: str, ours: float, theirs: float, peer: str, check: str = "") -> None:
    cells = [work, problem.name, f"{ours:.3g}", f"{theirs:.3g} ({peer})", f"{theirs / ours:.3g}×", check]
    print("|", " | ".join(cells), "|", flush=True)


def agreement(ours: Any, theirs: Any, tolerance: float) -> str:
    ours, theirs = np.asarray(ours) - np.mean(ours), theirs - np.mean(theirs)
    difference = np.linalg.norm(ours - theirs) / np.linalg.norm(ours)
    return f"differ by {difference:.0e}" + ("" if difference <= tolerance else " **disagree**")


def kkt_violation(problem: Problem, model: Any) -> float:
    """The worst violation of the lasso's optimality conditions, as a share of the penalty."""
    training = model.prepare(problem.X, problem.y)[2]
    residual = expand(training.whole.sets, model.predict(problem.X)).residual
    pull = training.genes.values @ residual / (len(residual) * model.penalty_)
    signs = np.sign(model.coef_.to_numpy()[len(training.z) :])
    return float(np.where(signs == 0, np.abs(pull) - 1, np.abs(pull - signs)).max().clip(0))


def default_grid(problem: Problem, method: str) -> list[float]:
    model = problem.method(method)
    return list(model.axes(model.prepare(problem.X, problem.y)[2])[0].values)


def lasso(problem: Problem, others: peers.Peers) -> dict[str, float]:
    penalties = default_grid(problem, "lasso")
    whole_seconds, whole = timed(lambda: problem.fit("lasso", stop_early=False))
    seconds, model = timed(lambda: problem.fit("lasso"))
    # Answers are compared where genes are in the model, whichever penalty tuning chose.
    compared = problem.fit("lasso", penalty=penalties[15])
    names = ["glmstar", "adelie", "cv.glmnet"] + ["scikit-survival"] * (problem.ties == "breslow")
    answers = [others.run(name, penalties=penalties, chosen=15) for name in names]
    best = min(answers, key=lambda answer: answer.seconds)
    check = agreement(compared.predict(problem.X), best.values, 0.05)
    row(
        problem,
        "tuned `lasso`",
        seconds,
        best.seconds,
        best.peer,
        f"{check}; KKT {kkt_violation(problem, compared):.0e}",
    )
    same = "same penalty" if whole.penalty_ == model.penalty_ else "**another penalty**"
    smallest = kkt_violation(problem, problem.fit("lasso", penalty=penalties[-1]))
    row(problem, "whole lasso path", whole_seconds, best.seconds, best.peer, f"{same}; KKT {smallest:.0e}")
    print("<!--", ", ".join(f"{answer.peer} {answer.seconds:.3g} s" for answer in answers), "-->")
    return {answer.peer: answer.seconds for answer in answers}


def ridge(problem: Problem, others: peers.Peers) -> None:
    penalties, (seconds, _) = default_grid(problem, "ridge"), timed(lambda: problem.fit("ridge"))
    answer = others.run("SVD, cv.glmnet", penalties=penalties, chosen=15)
    check = agreement(problem.fit("ridge", penalty=penalties[15]).predict(problem.X), answer.values, 0.05)
    row(problem, "tuned `ridge`", seconds, answer.seconds, answer.peer, check)


def whole_split(problem: Problem) -> None:
    with shared_work():
        problem.fit("clinical")
        for covariates in ("genomic", "combined"):
            for method in SEVEN:
                problem.fit(method, covariates=covariates)


def on_real_cohort(problem: Problem, others: peers.Peers, lasso_seconds: dict[str, float]) -> None:
    coxnet = (lasso_seconds["scikit-survival"], "Coxnet CV")
    seconds, screen = timed(lambda: coxbench.screen_genes(problem.X, problem.y, clinical=problem.clinical, clip=0))
    answer = others.run("coxph.fit loop")
    row(
        problem,
        "score screen",
        seconds,
        answer.seconds,
        answer.peer,
        agreement(screen["chi_square"], answer.values, 1e-6),
    )
    for method in ("spca", "bayes_ridge"):
        row(problem, f"tuned `{method}`", timed(lambda m=method: problem.fit(m))[0], *coxnet)
    fastest = min(lasso_seconds, key=lasso_seconds.__getitem__)
    both = lasso_seconds[fastest] + genomic_lasso_seconds(problem, fastest)
    row(problem, "15 models, one split", timed(lambda: whole_split(problem))[0], both, f"{fastest}, two lassos")
    if problem.gene_map:
        for method in ("pathway_spca", "pathway_lasso"):
            for nested in (False, True):
                seconds = timed(lambda m=method, n=nested: problem.fit(m, nested=n))[0]
                row(problem, f"`{method}`, nested={str(nested).lower()}", seconds, *coxnet)


def genomic_lasso_seconds(problem: Problem, peer: str) -> float:
    genomic = Problem(problem.name, problem.X.drop(columns=problem.clinical), problem.y, [])
    with tempfile.TemporaryDirectory() as folder:
        return peers.Peers(genomic, Path(folder)).run(peer, penalties=default_grid(genomic, "lasso"), chosen=0).seconds


def auc(folder: Path) -> None:
    problem = simulated(1000, 20)
    risk, horizons = problem.X["z0"].to_numpy(), np.quantile(problem.y["time"], np.linspace(0.1, 0.9, 20)).tolist()
    seconds, values = timed(lambda: coxbench.score("auc", problem.y, risk, times=horizons))
    answer = peers.Peers(problem, folder).run("survivalROC", risk=risk.tolist(), horizons=horizons)
    problem.name = "1,000 patients"
    row(
        problem,
        "`auc` at 20 times",
        seconds,
        answer.seconds,
        answer.peer,
        agreement(list(values.values()), answer.values, 1e-6),
    )


def metrics_beside_a_fit() -> str:
    cohort = coxbench.load_dataset("breast")
    model, X, y = coxbench.make_method("ridge", clinical=cohort.clinical), cohort.X[:200], cohort.y[:200]
    fit, _ = timed(lambda: model.fit(X, y))
    risk, scorer = model.predict(cohort.X[200:]), Scorer(registry.entries("metric"), cohort.y, cohort.time_unit)
    curves = partial(model.baseline_.survival, risk)
    metrics, _ = timed(lambda: scorer(coxbench.Prediction(cohort.y[200:], risk, y, curves)))
    return f"All metrics on a breast split take {metrics * 1e3:.1f} ms, {metrics / fit:.0%} of a tuned ridge fit."


def shapes() -> Iterator[Problem]:
    yield simulated(1_000, 20_000, seed=1)
    yield simulated(5_000, 2_000, seed=2)
    yield simulated(300, 200_000, seed=3)
    yield simulated(400, 5_000, tied=True, seed=4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["real", "shapes"])
    parser.add_argument("--breast-genes", type=Path, help="an `entrez` id for each breast probe; adds the pathway rows")
    options = parser.parse_args()
    peers.install()
    whole_split(simulated(100, 200, tied=True))  # loads the compiled kernels
    print("| work | data | ours, s | peer, s | ratio | answers |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        folder = Path(name)
        if options.only != "shapes":
            for problem in (real("breast", gene_map=options.breast_genes), real("dlbcl")):
                others = peers.Peers(problem, folder)
                lasso_seconds = lasso(problem, others)
                ridge(problem, others)
                on_real_cohort(problem, others, lasso_seconds)
            auc(folder)
        if options.only != "real":
            for problem in shapes():
                others = peers.Peers(problem, folder)
                lasso(problem, others)
                ridge(problem, others)
        print("\n" + metrics_beside_a_fit())


if __name__ == "__main__":
    main()
