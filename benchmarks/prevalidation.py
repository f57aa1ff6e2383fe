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
    ratios = pd.concat(coxbench.fit_model(meaningless_genes(seed), "ridge").hazard_ratios for seed in range(COHORTS))
    scores = ratios[ratios["term"] == "gene score"]
    print(f"{COHORTS} cohorts of {PATIENTS} patients and {GENES} genes; a right interval errs in 2.5% each way")
    print(f"above 1: {(scores['lower'] > 1).sum() / COHORTS:.1%}")
    print(f"below 1: {(scores['upper'] < 1).sum() / COHORTS:.1%}")
    print(f"no fold kept any gene: {1 - len(scores) / COHORTS:.1%}")


if __name__ == "__main__":
    main()
