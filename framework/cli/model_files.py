"""What `fit`, `predict` and `validate` share: their options, their output files and their tables."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from coxbench.cli.config import Config
from coxbench.data.provenance import Source
from coxbench.data.text.export import write_csv
from coxbench.data.units import estimate
from coxbench.errors import CoxbenchError
from coxbench.writing import replacing


def dataset_of(config: Config) -> tuple[str, dict[str, Any]]:
    """The dataset's name and options. Options without a name are those of `files`."""
    options = dict(config.get("dataset") or {})
    if not options:
        raise CoxbenchError("Name the patients: dataset=files dataset.expression=FILE dataset.clinical=FILE.")
    return options.pop("dataset", "files"), options


def path_of(config: Config, option: str) -> Path:
    if not config[option]:
        raise CoxbenchError(f"{option}= needs a path.")
    return Path(config[option]).expanduser()


def switches(config: Config, *names: str) -> dict[str, Any]:
    for name in names:
        if not isinstance(config[name], bool):
            raise CoxbenchError(f"{name} must be true or false, not {config[name]!r}.")
    return {name: config[name] for name in names}


def protect_inputs(outputs: Iterable[Path], inputs: Iterable[Any]) -> None:
    """Before any work: no output may be a file that the command reads, under any name."""
    read = Source.of("", {"inputs": list(inputs)}).stamps
    for output in outputs:
        if output.exists() and any(output.samefile(path) for path in read):
            raise CoxbenchError(f"{output} is an input of this command, and would be overwritten. Choose another name.")


def write_tables(tables: Mapping[Path, pd.DataFrame | None]) -> None:
    """None removes what an earlier command left there, which would pass for this one's. Check each path first."""
    for path, table in tables.items():
        if table is None:
            path.unlink(missing_ok=True)
            continue
        with replacing(path.resolve()) as partial:
            write_csv(table, partial, index=table.index.name is not None)


def show(title: str, table: pd.DataFrame) -> None:
    """Text to the left and numbers to the right, never cut to the terminal's width."""
    columns = []
    for name, column in table.items():
        cells = [str(name), *map(_cell, column)]
        pad = str.rjust if pd.api.types.is_numeric_dtype(column) else str.ljust
        width = max(map(len, cells))
        columns.append([pad(cell, width) for cell in cells])
    print(f"\n{title}", *("  ".join(["", *row]).rstrip() for row in zip(*columns, strict=True)), sep="\n")


def with_interval(table: pd.DataFrame, value: str, lower: str = "lower", upper: str = "upper") -> pd.Series:
    rows = table[[value, lower, upper]].to_numpy(float)
    return pd.Series([estimate(row, _cell) for row in rows], table.index, dtype=object)


def _cell(value: Any) -> str:
    if not isinstance(value, float):
        return "".join(letter if letter.isprintable() else " " for letter in str(value))
    return "" if math.isnan(value) else f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{value:#.3g}"
