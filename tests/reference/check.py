"""Recompute the reference values in R, and print how far they are from the stored ones."""

import argparse
import json
import lzma
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sksurv.datasets import load_breast_cancer
from SurvSet.data import SurvLoader

HERE = Path(__file__).parent
CASES = ["tied", "breast", "DBCD", "DLBCL"]
TOLERANCE = 1e-7  # a tenth of what the tests allow the models


def load_data(case: str, spec: dict) -> dict:
    if case == "tied":
        return {key: spec[key] for key in ("time", "event", "Z", "X")}
    if case == "breast":
        table, y = load_breast_cancer()
        z = [table["age"], table["size"], table["er"] == "positive", table["grade"] == "poorly differentiated"]
        data = {"time": y["t.tdm"], "event": y["e.tdm"], "Z": np.column_stack(z), "X": table.iloc[:, :76]}
    else:
        table = SurvLoader().load_dataset(case)["df"]
        numbers, clinical = table.filter(regex="^num_").to_numpy(float), spec["clinical_columns"]
        genes = np.delete(numbers, clinical, axis=1)
        data = {"time": table["time"], "event": table["event"], "Z": numbers[:, clinical], "X": genes}
    return {key: np.asarray(values, float).tolist() for key, values in data.items()}


def recompute(path: Path, data: dict) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "data.json"), Path(folder, "values.json")
        source.write_text(json.dumps(data))
        if subprocess.run(["Rscript", HERE / "reference.R", path, source, result]).returncode:
            sys.exit(f"reference.R failed on {path.name}.")
        return json.loads(result.read_text())


def differences(new: Any, stored: Any, key: str) -> Iterator[tuple[float, str]]:
    """Each recomputed array's largest difference, relative to its largest stored entry, with its key."""
    if isinstance(new, dict):
        for name in new:
            yield from differences(new[name], stored[name], f"{key}.{name}")
    elif isinstance(new, list) and new and isinstance(new[0], dict):
        for k, pair in enumerate(zip(new, stored, strict=True)):
            yield from differences(*pair, f"{key}[{k}]")
    else:
        new, stored = np.array(new, float), np.array(stored, float)  # null becomes NaN
        if np.array_equal(np.isnan(new), np.isnan(stored)):
            new, stored = np.nan_to_num(new), np.nan_to_num(stored)
            yield np.abs(new - stored).max(initial=0) / (np.abs(stored).max(initial=0) or 1), key
        else:  # another shape, or other missing values
            yield np.inf, key


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help=f"any of {', '.join(CASES)} (default: all)")
    cases = parser.parse_args().cases
    if unknown := set(cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    if not shutil.which("Rscript"):
        sys.exit(f"Rscript is not on the PATH. {HERE / 'README.md'} says how to install R.")
    worst = 0.0
    for case in cases:
        path = HERE / f"{case}.json.xz"
        stored = json.loads(lzma.decompress(path.read_bytes()))
        for section, values in recompute(path, load_data(case, stored["input"])).items():
            difference, key = max(differences(values, stored[section], section))
            print(f"{case:7} {section:15} {difference:7.1e}  {key}", flush=True)
            worst = max(worst, difference)
    if worst > TOLERANCE:
        sys.exit(f"The largest difference, {worst:.1e}, is above {TOLERANCE:.0e}.")


if __name__ == "__main__":
    main()
