# Every library has a wheel for this version. On a newer one scikit-survival is compiled.
VERSION := $(shell cat .python-version)
PYTHON ?= $(or $(shell command -v python$(VERSION)),python3)
BIN := .venv/bin

.PHONY: demo test lint pins lowest

demo: .venv/installed
	$(BIN)/coxbench run experiment=quickstart

test: .venv/installed
	$(BIN)/pytest -n 2 --dist worksteal

# mypy cannot follow setuptools' folder mapping, so it checks a copy laid out as the wheel is.
lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typing && mkdir -p build/typing
	cp -R framework build/typing/coxbench && cp -R plugins conf build/typing/coxbench/
	$(BIN)/mypy build/typing/coxbench examples/*.py examples/coxbench-example/coxbench_example scripts

# scikit-survival asks for ecos, which needs a C compiler. Only its SVMs use it.
pins: .venv/installed
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --upgrade --python-version $(VERSION) \
		--no-emit-package ecos --no-header --no-annotate --quiet --output-file requirements.txt

lowest: .venv/installed
	bash .ci/lowest.sh

.venv/installed: requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --no-deps --requirements requirements.txt --editable .
	touch $@
