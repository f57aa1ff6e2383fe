"""How often the pre-validated gene score's 95% interval excludes 1 when the genes mean nothing."""

import numpy as np
import pandas as pd

import coxbench

COHORTS, PATIENTS, GENES = 200, 120, 200


def meaningless_genes(seed: int) -> coxbench.Cohort:
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(PATIENTS, GENES + 1))).rename(columns={0: "age"})
    death, censoring = random.exponential(np.exp(-0.5 * X["age"])), random.exponential(1.5, PATIENTS)
    return coxbench.Cohort(X, coxbench.make_outcome(death < censoring, np.minimum(death, censoring)), ["age"])


def main() -> None:
    print(f"{COHORTS} cohorts of {PATIENTS} patients and {GENES} genes; a right interval errs in 2.5% each way")
    for method in ("ridge", "bayes_ridge"):
        fits = (coxbench.fit_model(meaningless_genes(seed), method) for seed in range(COHORTS))
        scores = pd.concat(fit.hazard_ratios for fit in fits).query("term == 'gene score'")
        above, below = (scores["lower"] > 1).sum() / COHORTS, (scores["upper"] < 1).sum() / COHORTS
        print(f"{method}: above 1 in {above:.1%}, below 1 in {below:.1%}, no gene in {1 - len(scores) / COHORTS:.1%}")


if __name__ == "__main__":
    main()
