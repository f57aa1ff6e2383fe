"""How often the test of added value rejects: where the genes add nothing, and where they do.

    python benchmarks/error_rate.py [--only errors|power] [--setting WORD] [--cohorts 1000]

Fails if the false-positive rate is over 5.5% overall, or over 7% in a setting.
"""

import argparse
import sys

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from null_cohorts import SETTINGS, null_cohort, real_genes

import coxbench

FIRST_SEED = 20_000  # past those on which the test was designed
PATIENTS, BLOCKS, BLOCK_SIZE = 120, 10, 20


def simulate(signal: float, seed: int) -> coxbench.Cohort:
    """`signal` is the log hazard ratio for one standard deviation of a factor that a block of genes follows."""
    random = np.random.default_rng([seed, round(100 * signal)])
    age = random.normal(size=PATIENTS)
    # The best grade is rare and has few events, so that training sets often lack them.
    grade = random.choice(3, PATIENTS, p=[0.08, 0.5, 0.42])
    stage = random.permutation(np.arange(PATIENTS) < 4).astype(int)
    clinical_risk = 0.5 * age + np.array([-1.5, 0, 0.6])[grade] + 0.8 * stage
    factors = random.normal(size=(PATIENTS, BLOCKS))
    factors[:, 1] = 0.7 * (age + grade - grade.mean()) + 0.5 * factors[:, 1]
    genes = factors.repeat(BLOCK_SIZE, axis=1) + random.normal(size=(PATIENTS, BLOCKS * BLOCK_SIZE))
    X = pd.DataFrame(genes, [f"P{row:03}" for row in range(PATIENTS)]).add_prefix("g")
    X = X.assign(
        age=60 + 10 * age,
        grade=pd.Categorical.from_codes(grade, ["low", "medium", "high"]),
        stage=pd.Categorical.from_codes(stage, ["early", "late"]),
    )
    death = random.exponential(12 * np.exp(-clinical_risk - signal * factors[:, 0]))
    censoring = random.uniform(2, 12, PATIENTS)
    y = coxbench.make_outcome(death <= censoring, np.minimum(death, censoring))
    return coxbench.Cohort(X, y, ["age", "grade", "stage"], name="simulated", time_unit="years")


def one_gene(effect: float, is_real: bool, seed: int) -> coxbench.Cohort:
    """Among 5,000 independent genes, or among the 4,919 of `breast`, in 200 patients."""
    random = np.random.default_rng([seed, round(100 * effect)])
    genes = real_genes("breast")[random.permutation(295)[:200]] if is_real else random.normal(size=(200, 5000))
    gene, age = genes[:, random.integers(genes.shape[1])], random.normal(size=200)
    death = random.exponential(8 * np.exp(-0.5 * age - effect * (gene - gene.mean()) / gene.std()))
    censoring = random.uniform(2, 14, 200)
    y = coxbench.make_outcome(death <= censoring, np.minimum(death, censoring))
    return coxbench.Cohort(pd.DataFrame(genes).add_prefix("g").assign(age=age).rename(index=str), y, ["age"])


def findings(make, *arguments) -> dict[str, bool]:
    cohort = make(*arguments)
    found = coxbench.added_value(cohort, seed=arguments[-1])
    screen = coxbench.screen_genes(cohort.X, cohort.y, schema=cohort.schema)
    return {
        "test": found.p < 0.05,
        "any gene, family-wise": (found.genes["p_family"] < 0.05).any(),
        "any gene, FDR": (found.genes["q"] < 0.05).any(),
        "Bonferroni screen": screen["p"].min() * len(screen) < 0.05,
    } | {name: p < 0.05 for name, p in found.components.items()}


def rates(cases: dict[tuple, tuple], cohorts: int) -> pd.DataFrame:
    def shares(case: tuple) -> pd.Series:
        return pd.DataFrame(
            Parallel(-1)(delayed(findings)(*case, seed) for seed in range(FIRST_SEED, FIRST_SEED + cohorts))
        ).mean()

    table = 100 * pd.DataFrame({name: shares(case) for name, case in cases.items()}).T
    print(f"% of {cohorts:,} cohorts", table.round(1).to_string(), sep="\n", flush=True)
    return table


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=["errors", "power"])
    parser.add_argument("--setting", default="", help="only the null settings with this in their name")
    parser.add_argument("--cohorts", type=int, default=1000)
    options, kinds = parser.parse_args(), {"simulated": False, "real": True}
    if options.only != "errors":
        blocks = {("a block", signal): (simulate, signal) for signal in (0, 0.4, 0.7, 1.0)}
        single = {
            (f"one gene, {kind}", effect): (one_gene, effect, is_real)
            for kind, is_real in kinds.items()
            for effect in (0.4, 0.5, 0.6)
        }
        rates(blocks | single, options.cohorts)
    if options.only == "power":
        return 0
    cases = {
        (setting, kind): (null_cohort, setting, is_real)
        for setting in SETTINGS
        if options.setting in setting
        for kind, is_real in kinds.items()
    }
    errors = rates(cases, options.cohorts)
    print("overall", errors.mean().round(2).to_string(), sep="\n")
    return int(errors["test"].mean() > 5.5 or errors["test"].max() > 7)


if __name__ == "__main__":
    sys.exit(main())
