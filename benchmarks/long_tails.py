"""What winsorising does: mean test deviance minus the clinical model's (or no model's), with and without it.

python benchmarks/long_tails.py FOLDER
"""

import sys
from pathlib import Path

import pandas as pd
from panel import cohorts

import coxbench

MODELS = {
    f"{method}, clip={clip}": coxbench.make_method(method, clip=clip)
    for method in ("ridge", "bayes_ridge")
    for clip in (0, 0.025)
}

if __name__ == "__main__":
    rows = {}
    for cohort in cohorts(Path(sys.argv[1])):
        models = MODELS | ({"clinical": "clinical"} if cohort.clinical else {})
        means = (
            coxbench.run_study(cohort, models, splits=20, metrics=[], added_value=False)
            .groupby("label")["deviance"]
            .mean()
        )
        rows[cohort.name] = means[list(MODELS)] - means.get("clinical", 0)
    table = pd.DataFrame(rows).T
    print(pd.concat([table, table.agg(["mean", "max"])]).round(1).to_string())
