"""The test's time beside a tuned ridge fit's and, given the data folder, the verdict on each cohort of the panel.

python benchmarks/verdicts.py [FOLDER]
"""

import sys
import time
from pathlib import Path

import panel
from problems import simulated, timed

import coxbench
from coxbench.comparison import words


def cpu_seconds(cohort: coxbench.Cohort) -> str:
    start = time.process_time()
    found = coxbench.added_value(cohort)
    return f"p = {found.p:.2g} from {found.resamples:,} draws in {time.process_time() - start:.2f} s of CPU"


def main() -> None:
    coxbench.added_value(coxbench.load_dataset("breast"), resamples=19)  # loads the compiled kernels
    for cohort in map(coxbench.load_dataset, ("breast", "dlbcl")):
        ridge = coxbench.make_method("ridge", schema=cohort.schema)
        fit, _ = timed(lambda model=ridge, data=cohort: model.fit(data.X, data.y))
        print(f"{cohort.name}: {cpu_seconds(cohort)}; 20 tuned ridge fits take {20 * fit:.2f} s")
    for problem in (simulated(*shape) for shape in ((20_000, 2_000), (2_000, 20_000), (300, 200_000))):
        print(
            f"{problem.name}: {cpu_seconds(coxbench.Cohort(problem.X.rename(index=str), problem.y, problem.clinical))}"
        )
    for cohort in panel.cohorts(Path(sys.argv[1])) if sys.argv[1:] else ():
        comparison = coxbench.compare(table := coxbench.run_study(cohort, metrics=["cindex"]))
        about, change = table.iloc[0], words.change(next(comparison.gains.itertuples()))
        name = f"`{cohort.name}`" + f" ({about['curved']} is curved)" * bool(about["curved"])
        cells = [
            name,
            len(cohort.y),
            cohort.y["event"].sum(),
            len(cohort.clinical),
            words.p_value(about["added_value_p"]),
            change,
        ]
        print("|", " | ".join(map(str, [*cells, comparison.answers[cohort.name].verdict])), "|", flush=True)


if __name__ == "__main__":
    main()
