"""Each way of giving a cohort or a model, through Python and the command line, on a small and a large simulated cohort.

    python benchmarks/features.py [WORD ...]

A study reads the files, tests for added value, fits three splits and writes its report. Words pick features or sizes.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from problems import simulated

import coxbench

SIZES = {"small": (240, 3_000), "large": (1_800, 12_000)}
PLAIN = {"time": "time", "event": "event", "time_unit": "years", "covariates": ["z0", "z1", "z2"]}
STUDY = {"expression": "ours.csv", "clinical": "ours-patients.csv", **PLAIN}
# The options of the dataset, and those of the method.
FEATURES = {
    "plain": ({}, {}),
    "where": ({"where": {"site": "a"}}, {}),
    "formula": ({"formula": "cr(z0, df=3) + z1 + z2 + z0:z1"}, {}),
    "impute": ({"covariates": ["z0", "z1", "gappy"], "impute": True}, {}),
    "blocks": ({"blocks": {"mutation": "mutation.csv"}}, {}),
    "entry": ({"entry": "entry"}, {}),
    "competing": ({"event": "cause", "event_value": 1, "competing_value": 2}, {}),
    "signature": ({}, {"weights": "weights.csv"}),
    "borrow": ({}, {"borrow": "other.yaml"}),
    "pooled": ({"cohorts": "both.yaml"}, {}),
    "fit": ({}, {}),
}


def write_files(patients: int, genes: int) -> None:
    for seed, name in enumerate(["ours", "other"], start=5):
        problem, random = simulated(patients, genes, seed=seed), np.random.default_rng(seed)
        X = problem.X.set_axis(pd.Index([f"{name}{k}" for k in range(patients)], name="id"))
        (X.iloc[:, 3:].T + 8).rename_axis("gene").round(3).to_csv(f"{name}.csv")
        times, events, chance = problem.y["time"], problem.y["event"], partial(random.random, patients)
        columns = {"time": 10 * times, "event": 1 * events, "cause": events * (1 + (chance() < 0.3))}
        columns |= {"entry": 5 * times * chance(), "site": np.where(chance() < 0.7, "a", "b")}
        X.iloc[:, :3].assign(**columns, gappy=X["z2"].mask(chance() < 0.1)).to_csv(f"{name}-patients.csv")
        if name == "ours":
            pd.DataFrame(1 * (random.random((patients, 500)) < 0.05), X.index).add_prefix("m").to_csv("mutation.csv")
    pd.DataFrame({"gene": X.columns[3:73], "weight": random.normal(size=70)}).to_csv("weights.csv", index=False)
    other = STUDY | {"name": "other", "expression": "other.csv", "clinical": "other-patients.csv"}
    for name, studies in {"other": [other], "both": [STUDY | {"name": "ours"}, other]}.items():
        Path(f"{name}.yaml").write_text(json.dumps(studies))


def settings(feature: str) -> tuple[str, dict, str, dict]:
    options, parameters = FEATURES[feature]
    dataset = ("pooled", options) if feature == "pooled" else ("files", STUDY | options)
    return *dataset, "signature" if feature == "signature" else "bayes_ridge", parameters


def in_python(feature: str, output: str) -> None:
    dataset, options, method, parameters = settings(feature)
    cohort, model = coxbench.load_dataset(dataset, **options), coxbench.make_method(method, **parameters)
    if feature == "fit":
        coxbench.save_model(coxbench.fit_model(cohort, model).model, f"{output}.json")
    else:
        assert coxbench.run_study(cohort, model, splits=3, output=output)["deviance"].notna().all()


def by_command(feature: str, output: str) -> None:
    dataset, options, method, parameters = settings(feature)
    overrides = [f"dataset={dataset}", *(f"dataset.{key}={spelt(value)}" for key, value in options.items())]
    overrides += [f"method={method}", *(f"method.{key}={value}" for key, value in parameters.items())]
    command = ["fit", f"model={output}.json"] if feature == "fit" else ["run", "splits=3", f"output={output}"]
    subprocess.run([sys.executable, "-m", "coxbench.cli", *command, *overrides], check=True, capture_output=True)


def spelt(value: object) -> str:
    return str(value).replace("'", "").replace(" ", "") if isinstance(value, dict | list) else str(value)


def main(words: set[str]) -> None:
    print("| patients × genes | feature | Python, s | command, s |\n|---|---|--:|--:|")
    for size in [size for size in SIZES if size in words] or SIZES:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            write_files(*SIZES[size])
            in_python("plain", "warm-up")
            for feature in [name for name in FEATURES if name in words] or FEATURES:
                seconds = []
                for interface in (in_python, by_command):
                    start = time.perf_counter()
                    interface(feature, f"{feature}-{interface.__name__}")
                    seconds.append(f"{time.perf_counter() - start:.1f}")
                print("| {:,} × {:,}".format(*SIZES[size]), feature, *seconds, sep=" | ", end=" |\n", flush=True)


if __name__ == "__main__":
    main(set(sys.argv[1:]))
