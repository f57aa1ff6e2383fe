"""How far a saved model's pooled survival probabilities lie from the exact ones, in cohorts with 100 events.

python benchmarks/pooling.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
from panel import cohorts

import coxbench

if __name__ == "__main__":
    for cohort in (cohort for cohort in cohorts(Path(sys.argv[1])) if cohort.y["event"].sum() >= 100):
        fit = coxbench.fit_model(cohort, "ridge", folds=0)
        risk, anytime = fit.estimator.predict(cohort.X), np.linspace(0, np.quantile(cohort.y["time"], 0.8), 500)
        at_horizons, between = (
            np.abs(fit.model.risk_model.baseline.survival(risk, times) - fit.estimator.baseline_.survival(risk, times))
            for times in (fit.model.horizons, anytime)
        )
        print(
            f"{cohort.name:14} default horizons: at most {at_horizons.max():.4f}; while a fifth are followed: "
            f"99% within {np.quantile(between, 0.99):.3f}, at most {between.max():.3f}"
        )
