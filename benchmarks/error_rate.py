"""How often the report says that the genes add, on simulated cohorts where they do not, and where they do.

    python benchmarks/error_rate.py [METHOD] [--cohorts 200] [--power-cohorts 50] [--splits 50]

Age, grade and a rare stage decide survival in every cohort. The genes are correlated in blocks, and one block
follows age and grade, so on their own they predict even where they add nothing. `signal` is the log hazard ratio
for one standard deviation of a hidden factor that another block follows. Fails if the error rate is over 5%.
"""

import argparse
import sys
from collections import Counter

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import coxbench
from coxbench.comparison.answers import Verdict
from coxbench.comparison.statistics import LEVEL
from coxbench.study import DEFAULT_METHOD

PATIENTS, BLOCKS, BLOCK_SIZE = 120, 10, 20
SIGNALS = (0.4, 0.7, 1.0)


def simulate(signal: float, seed: int) -> coxbench.Cohort:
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


def study(cohort: coxbench.Cohort, method: str, splits: int) -> pd.DataFrame:
    return coxbench.run_study(cohort, method, splits=splits, metrics=["deviance"], primary=method, workers=0)


def measure(signal: float, cohorts: int, method: str, splits: int) -> float:
    verdicts: Counter[Verdict] = Counter()
    events = failed = separated = 0
    for seed in range(cohorts):
        cohort = simulate(signal, seed)
        results = study(cohort, method, splits)
        verdicts[coxbench.compare(results).answers[cohort.name].verdict] += 1
        events += cohort.y["event"].sum()
        failed += (results["status"] != "ok").sum()
        separated += results["separation"].any()
    interval = binomtest(verdicts[Verdict.ADD], cohorts).proportion_ci()
    print(
        f"signal {signal:.1f}: genes add in {verdicts[Verdict.ADD]} of {cohorts} cohorts "
        f"({verdicts[Verdict.ADD] / cohorts:.1%}; 95% interval {interval.low:.1%} to {interval.high:.1%})\n"
        f"  {', '.join(f'{verdict} {count}' for verdict, count in verdicts.most_common())}; "
        f"{events / cohorts:.0f} events a cohort; separation in {separated} cohorts; {failed} failed fits",
        flush=True,
    )
    return verdicts[Verdict.ADD] / cohorts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("method", nargs="?", default=DEFAULT_METHOD)
    parser.add_argument("--cohorts", type=int, default=200, help="cohorts whose genes add nothing")
    parser.add_argument("--power-cohorts", type=int, default=50, help="cohorts at each strength of signal")
    parser.add_argument("--splits", type=int, default=50)
    options = parser.parse_args()
    print(f"{options.method}: {PATIENTS} patients, {BLOCKS * BLOCK_SIZE} genes, {options.splits} splits")
    error_rate = measure(0.0, options.cohorts, options.method, options.splits)
    for signal in SIGNALS if options.power_cohorts else ():
        measure(signal, options.power_cohorts, options.method, options.splits)
    return int(error_rate > LEVEL)


if __name__ == "__main__":
    sys.exit(main())
