#!/usr/bin/env bash
# Installs coxbench as users do, from a wheel and from a git URL, and uses it outside the checkout.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
uv=$root/.venv/bin/uv
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export COXBENCH_OFFLINE=1 COXBENCH_DATA=$work/data
unset PYTHONPATH PYTHONDONTWRITEBYTECODE

# Built from a copy, since setuptools would take stale files from build/ and leave its own behind.
mkdir "$work/source" "$work/elsewhere"
(cd "$root" && git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -cf - -T -) |
    tar -xf - -C "$work/source"
cd "$work/elsewhere"

install() { "$uv" pip install --quiet --python "$work/venv/bin/python" --constraint "$root/requirements.txt" "$@"; }
"$uv" build --quiet --wheel --python "$root/.venv/bin/python" --out-dir "$work/dist" "$work/source"
"$uv" venv --quiet --python "$root/.venv/bin/python" "$work/venv"
install "$work"/dist/*.whl "$work/source/examples/coxbench-example"
PATH=$work/venv/bin:$PATH

echo "== The wheel holds every file of the package"
python - "$work/source" <<'PYTHON'
import sys
from pathlib import Path

import coxbench

installed, source = Path(coxbench.__file__).parent, Path(sys.argv[1])
assert installed.is_relative_to(sys.prefix), installed
for folder, home in {"framework": installed, "plugins": installed / "plugins", "conf": installed / "conf"}.items():
    for file in (source / folder).rglob("*.*"):
        assert (home / file.relative_to(source / folder)).exists(), f"The wheel lacks {file.relative_to(source)}"
PYTHON

echo "== The example plugin keeps the contract, and is swept against ridge by two workers"
coxbench list | grep -E '^ +sign_average +coxbench-example '
coxbench check sign_average toy median_split
coxbench run -m dataset=toy method=sign_average,ridge splits=4 workers=2 output=out
python - <<'PYTHON'
from pathlib import Path

import pandas as pd

results = pd.read_csv("out/results.csv")
assert (results["status"] == "ok").all(), results["reason"].dropna().tolist()
assert results.groupby("method").size().to_dict() == {"clinical": 4, "ridge": 4, "sign_average": 4}
assert results["median_split"].notna().all()
assert results.loc[results["method"] == "sign_average", "n_genes"].between(1, 200).all()
deviance = results.groupby("method")["deviance"].mean()
assert max(deviance["sign_average"], deviance["ridge"]) < deviance["clinical"], deviance
assert Path("out/report.html").is_file() and Path("out/mlflow.db").is_file()
assert any(Path("out").rglob("trials.csv")), "MLflow has no table of Optuna's trials"
PYTHON

echo "== The example script runs a study of a real cohort"
python "$work/source/examples/tour.py"

echo "== It installs from a git URL"
install --reinstall-package coxbench "coxbench @ git+file://$root"
coxbench list | grep -E '^ +ridge +coxbench '
