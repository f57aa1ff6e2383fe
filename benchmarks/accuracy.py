"""How well bayes_ridge predicts: the tables of docs/bayes-ridge.md.

    python benchmarks/accuracy.py TABLE [--splits N] [--scanb FOLDER] [--output FOLDER]

A negative difference in deviance is a gain. ± is the standard error over the splits of one cohort, which
says how well they pin down that cohort's mean, and nothing of other patients.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import norm

import coxbench
from coxbench import Cohort
from coxbench.cox.bayes.averaging import families
from coxbench.cox.bayes.priors import ClinicalPrior
from coxbench.data.outcome import Outcome

SEED = 2027  # not used while the method was designed
HELD_OUT = ["chop", "gse3143", "gse4335", "AML_Bull", "MCLcleaned"]
TRUTHS = ["no genes", "3 factors", "all genes", "3 genes", "10 genes"]

Row = dict[str, Any]


def development_cohorts(options: argparse.Namespace) -> Iterator[Cohort]:
    yield from map(coxbench.load_dataset, ["breast", "dlbcl", "gse1992"])
    if options.scanb:
        yield coxbench.load_dataset(
            "files",
            name="SCAN-B",
            expression=options.scanb / "expression.parquet",
            clinical=options.scanb / "clinical.csv",
            time="time",
            event="event",
            time_unit="days",
            covariates=["age_at_diagnosis", "er_status", "nhg"],
        )


def study(cohort: Cohort, methods: dict[str, Any], splits: int, output: Path | None, seed: int = SEED) -> pd.DataFrame:
    """Splits × (metric, label). A fit that failed is NaN."""
    results = coxbench.run_study(
        cohort,
        methods,
        splits=splits,
        seed=seed,
        metrics=["cindex"],
        workers=0,
        output=output,
        added_value=False,
        report=False,
        tracking=False,
    )
    return results[results["split"] < splits].pivot(index="split", columns="label", values=["deviance", "cindex"])


def without_genes() -> Any:
    return coxbench.make_method("bayes_ridge", covariates="clinical")


def mean_and_error(values: Any) -> str:
    return f"{np.mean(values):+.2f} ± {pd.Series(values).sem(skipna=False):.2f}"


def against_ridge(cohort: Cohort, splits: int, output: Path | None) -> Row:
    methods = {"bayes_ridge": "bayes_ridge", "ridge": "ridge"}
    if cohort.clinical:
        methods |= {"clinical": "clinical", "no genes": without_genes()}
    table = study(cohort, methods, splits, output)
    deviance, cindex = table["deviance"], table["cindex"].mean()
    difference = deviance["bayes_ridge"] - deviance["ridge"]
    row = {
        "cohort": cohort.name,
        "patients, events, covariates": f"{len(cohort.y)}, {cohort.y['event'].sum()}, {len(cohort.clinical)}",
        "ridge": f"{deviance['ridge'].mean():.2f}",
        "bayes_ridge": f"{deviance['bayes_ridge'].mean():.2f}",
        "difference": mean_and_error(difference),
        "gain": f"{-difference.mean() / abs(deviance['ridge'].mean()):.1%}",
        "splits won": f"{(difference < 0).mean():.0%}",
        "C, ridge": f"{cindex['ridge']:.3f}",
        "C, bayes_ridge": f"{cindex['bayes_ridge']:.3f}",
        "failed fits": int(deviance.isna().sum().sum()),
    }
    if cohort.clinical:
        row["clinical"] = f"{deviance['clinical'].mean():.2f}"
        row["from shrinkage"] = mean_and_error(deviance["no genes"] - deviance["clinical"])
        row["from genes"] = mean_and_error(deviance["bayes_ridge"] - deviance["no genes"])
    return row


def development(options: argparse.Namespace) -> Iterator[Row]:
    for cohort in development_cohorts(options):
        yield against_ridge(cohort, options.splits or 200, options.output)


def held_out(options: argparse.Namespace) -> Iterator[Row]:
    """Cohorts that had no part in the design."""
    for name in HELD_OUT:
        yield against_ridge(coxbench.load_dataset("survset", name=name), options.splits or 50, options.output)


def noise(options: argparse.Namespace) -> Iterator[Row]:
    """The cost of useless genes, over 20 draws with splits of their own. ± is over the draws."""
    methods = {"genes": "bayes_ridge", "no genes": without_genes()}
    for cohort in development_cohorts(options):
        row, genes = {"cohort": cohort.name}, cohort.X[cohort.genes].to_numpy()
        for kind in ("independent normal", "real, patients shuffled"):
            costs = []
            for seed in range(SEED, SEED + 20):
                random = np.random.default_rng(seed)
                values = random.normal(size=genes.shape) if kind == "independent normal" else random.permutation(genes)
                X = cohort.X[list(cohort.clinical)].join(pd.DataFrame(values, cohort.X.index, cohort.genes))
                deviance = study(replace(cohort, X=X), methods, options.splits or 5, None, seed)["deviance"]
                costs.append((deviance["genes"] - deviance["no genes"]).mean())
            row[kind] = mean_and_error(costs)
        yield row


def simulate(truth: str, seed: int, patients: int) -> tuple[pd.DataFrame, Outcome, np.ndarray]:
    """3 covariates, 2,000 genes of which half follow 20 factors, and the true log hazards."""
    random = np.random.default_rng([SEED, seed])
    z, factors, genes = (random.normal(size=(patients, count)) for count in (3, 20, 2000))
    genes[:, :1000] += np.repeat(factors, 50, axis=1) * random.uniform(0, 1.5, 1000)
    signal, deviation = {
        "no genes": (genes[:, 0], 0.0),
        "3 factors": (factors[:, :3].sum(axis=1), 0.8),
        "all genes": (genes @ random.normal(size=2000), 1.0),
        "3 genes": (genes[:, random.choice(2000, 3, replace=False)].sum(axis=1), 1.1),
        "10 genes": (genes[:, random.choice(2000, 10, replace=False)].sum(axis=1), 1.3),
    }[truth]
    eta = z @ [0.5, 0.3, 0.0] + deviation * signal / signal.std()
    death, censoring = random.exponential(np.exp(-eta)), random.uniform(0, 2.5, patients)
    X = pd.DataFrame(np.column_stack([z, genes * random.lognormal(0, 0.35, 2000)]))
    return X, coxbench.make_outcome(death <= censoring, np.minimum(death, censoring)), eta


def coverage(X: pd.DataFrame, y: Outcome, eta: np.ndarray, train: int) -> float:
    """The share of new patients whose true log hazard ratio lies in the central 90% of its posterior.

    They join the fit without their outcomes, so that each member has a normal posterior for them.
    A member that averages over one more gene is given the variance of the fit that it extends.
    """
    _, _, training = coxbench.make_method("bayes_ridge", clinical=[0, 1, 2]).prepare(X, y)
    sets, clinical = training.risk_sets(np.arange(train)), ClinicalPrior(training.z, training.terms)
    log_weights, levels = [], []
    for family in families(sets, clinical, training.genes, training.gene_scales):
        for solution in family.solutions():
            gamma, beta = family.weights(solution.coef)
            error = eta - eta.mean() - gamma @ training.z - (beta + solution.singles) @ training.genes.values
            new = solution.posterior.variables[:, train:]
            levels.append(norm.cdf(error[train:] / np.sqrt((new * solution.posterior.solve(new)).sum(axis=0))))
            log_weights.append(solution.member.log_weight)
    return float(np.mean(np.abs(softmax(log_weights) @ levels - 0.5) < 0.45))


def simulations(options: argparse.Namespace) -> Iterator[Row]:
    """160 patients to train and 200 to test. Mean deviances, and the coverage of 90% credible intervals."""
    train, models = 160, {"no genes": without_genes()}
    models |= {name: coxbench.make_method(name) for name in ("ridge", "lasso", "bayes_ridge")}
    for truth in TRUTHS:
        deviances, covered = [], []
        for seed in range(options.splits or 40):
            X, y, eta = simulate(truth, seed, train + 200)
            fits = [model.set_params(clinical=[0, 1, 2]).fit(X[:train], y[:train]) for model in models.values()]
            deviances.append([coxbench.score("deviance", y[train:], fit.predict(X[train:])) for fit in fits])
            covered.append(coverage(X, y, eta, train))
        yield {
            "the hazard depends on": truth,
            **{name: f"{mean:.1f}" for name, mean in zip(models, np.mean(deviances, axis=0), strict=True)},
            "coverage": f"{np.mean(covered):.0%} ± {pd.Series(covered).sem():.0%}",
            "lowest coverage": f"{min(covered):.0%}",
        }


def main() -> None:
    tables = {table.__name__: table for table in (development, held_out, noise, simulations)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--splits", type=int, help="instead of the published number")
    parser.add_argument("--scanb", type=Path, help="a folder with SCAN-B's expression.parquet and clinical.csv")
    parser.add_argument("--output", type=Path, help="a study folder, so that a run can be resumed")
    options = parser.parse_args()
    table = pd.DataFrame(tables[options.table](options)).fillna("–").astype(str)
    for cells in [table.columns, ["---"] * table.shape[1], *table.to_numpy()]:
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
