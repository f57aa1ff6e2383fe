"""Two workers against one on the Bøvelstad study, and the cost of storing and tracking its results.

python benchmarks/workers.py [SPLITS]
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from coxbench.study.execute.dispatch import gather
from coxbench.study.store.folder import Store
from coxbench.study.store.results import open_study
from coxbench.study.tracking.mirror import track
from coxbench.study.tracking.mlflow_client import open_experiment

REPEATS = 3


def seconds_of_study(output: Path, workers: int, splits: int) -> float:
    """From the first stored fit to the last, which leaves out start-up."""
    options = ["experiment=bovelstad2009", "datasets=[breast,dlbcl]", "tracking.enabled=false"]
    options += [f"splits={splits}", f"workers={workers}", f"output={output}"]
    subprocess.run([sys.executable, "-m", "coxbench.cli", "run", *options], check=True, capture_output=True)
    stored = [path.stat().st_mtime for path in output.glob("store/fits/*/*.json")]
    return max(stored) - min(stored)


def seconds_to_store_and_track(finished: Path, output: Path) -> float:
    """Every record written afresh, read back into results.csv, and logged."""
    source, store = Store(finished), Store(output)
    fits = [fit for cohort in open_study(finished).cohorts for model in cohort.models for fit in model.fits.values()]
    open_experiment(output)
    start = time.perf_counter()
    for cohort in source.cohorts():
        store.save_cohort(cohort)
        for model in source.models(cohort):
            store.save_model(cohort, model)
    for fit in fits:
        store.save_fit(fit)
    with store.lock():
        track(gather(store, {}), store)
    return time.perf_counter() - start


def seconds_of_bare_script(tracked: Path, output: Path) -> float:
    """Logs the values of a tracked study the quickest way: a run and one batch for each model. It stores nothing."""
    source, experiment = open_experiment(tracked)
    from mlflow.entities import Param

    runs = [
        (run, [metric for key in run.data.metrics for metric in source.get_metric_history(run.info.run_id, key)])
        for run in source.search_runs([experiment])
    ]
    client, experiment = open_experiment(output)
    start = time.perf_counter()
    for run, metrics in runs:
        copy = client.create_run(experiment, tags=run.data.tags).info.run_id
        client.log_batch(copy, metrics, [Param(*param) for param in run.data.params.items()])
        client.set_terminated(copy)
    return time.perf_counter() - start


def main(splits: int = 50) -> None:
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        seconds_of_study(folder / "compiled", 1, splits=1)
        one, two = (seconds_of_study(folder / str(workers), workers, splits) for workers in (1, 2))
        study = open_study(folder / "1")
        others = open_study(folder / "2").results
        assert study.results.drop(columns="seconds").equals(others.drop(columns="seconds"))
        print(f"{len(others):,} fits: one worker {one:.1f} s, two {two:.1f} s, {one / two:.2f}×")

        pairs = [
            (
                seconds_to_store_and_track(folder / "1", folder / f"ours{repeat}"),
                seconds_of_bare_script(folder / f"ours{repeat}", folder / f"bare{repeat}"),
            )
            for repeat in range(REPEATS)
        ]
        ours, bare = map(min, zip(*pairs, strict=True))
        print(f"storing and tracking {ours:.1f} s, a bare script {bare:.1f} s, {ours / bare:.2f}×")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
