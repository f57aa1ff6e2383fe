"""`coxbench check NAME`: runs the contract on a plugin."""

import logging
from typing import Any

from coxbench import registry
from coxbench.cli.commands.list import names_and_options
from coxbench.cli.config import Config, compose
from coxbench.errors import CoxbenchError


def main(arguments: list[str]) -> int:
    names, options = names_and_options(arguments)
    config = compose(options, "check")
    entries = [entry for name in names for entry in registry.find(name)]
    for kind in ("method", "dataset"):
        if name := (config.get(kind) or {}).pop(kind, None):
            entries.append(registry.entry(kind, name))
    if not entries:
        raise CoxbenchError("Name what to check, as in `coxbench check ridge`. `coxbench list` shows the names.")
    logging.disable(logging.WARNING)  # a study's messages would only repeat the results
    try:
        passed = [_check(entry, _options_of(entry, config)) for entry in entries]
    finally:
        logging.disable(logging.NOTSET)
    return 0 if all(passed) else 1


def _options_of(entry: registry.Entry, config: Config) -> dict[str, Any]:
    return (config["metric_options"].get(entry.name) if entry.kind == "metric" else config.get(entry.kind)) or {}


def _check(entry: registry.Entry, options: dict[str, Any]) -> bool:
    from coxbench.testing import run_checks  # late, so that --help and a mistyped name are quick

    try:
        results, failures = run_checks(entry.kind, entry.name, options), 0
    except CoxbenchError, OSError:
        raise
    except Exception as error:
        raise CoxbenchError(f"The {entry} raised {type(error).__name__}: {error}") from error
    print(f"Checking the {entry}")
    for name, status, reason in results:
        print(f"  {status:<8}{name.replace('_', ' ')}{f': {reason}' if reason else ''}", flush=True)
        failures += status == "failed"
    print(f"{entry.name} " + (f"breaks the contract in {failures} of these checks." if failures else "passes."))
    return not failures
