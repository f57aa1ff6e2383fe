#!/usr/bin/env bash
# Runs the suite on the lowest version of each dependency that pyproject.toml allows. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

venv=build/lowest
.venv/bin/uv venv --quiet --clear --python .venv/bin/python $venv
install() { .venv/bin/uv pip install --quiet --python $venv/bin/python --compile-bytecode "$@"; }
install --resolution lowest-direct --editable '.[dask,launchers]'
install hypothesis openpyxl playwright pytest pytest-xdist
# Old libraries warn of each other, which is no fault of ours.
$venv/bin/pytest -n 2 --dist worksteal -W ignore::DeprecationWarning "$@"
