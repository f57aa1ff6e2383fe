"""Where a cohort was read from, and the state of those files then."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from coxbench.data.text.decoding import read_text
from coxbench.errors import CoxbenchError

LISTINGS = (".yaml", ".yml")


@dataclass(frozen=True)
class Source:
    """A dataset's name and options, with absolute paths so that the working folder is no matter."""

    dataset: str
    options: dict[str, Any]
    stamps: dict[str, list[int]]  # by file

    @classmethod
    def of(cls, dataset: str, options: Mapping[str, Any]) -> Source:
        stamps: dict[str, list[int]] = {}

        def absolute(value: Any) -> Any:
            if path := file_named(value):
                is_new, stamps[path] = path not in stamps, stamp_of(path)
                if is_new and path.endswith(LISTINGS):
                    with suppress(CoxbenchError):  # whoever reads it says what is wrong
                        with_each(read_listing(path), absolute)
            return path or value

        return cls(dataset, with_each(options, absolute), stamps)


def read_listing(path: str | Path) -> list[Any]:
    """A YAML file's cohorts, as a list or by name. The files that it names are found from its own folder."""
    try:
        entries = yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise CoxbenchError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if isinstance(entries, dict) and len(entries) == 1 and isinstance(only := next(iter(entries.values())), list):
        entries = only
    if isinstance(entries, dict) and all(isinstance(entry, dict) for entry in entries.values()):
        entries = [{"name": str(name)} | entry for name, entry in entries.items()]
    if not isinstance(entries, list):
        raise CoxbenchError(f"{path} must list the cohorts, each as `- {{name: a, expression: a.csv, ...}}`.")
    folder = Path(path).expanduser().parent
    return list(with_each(entries, lambda value: (isinstance(value, str) and file_named(folder / value)) or value))


def with_each(options: Any, change: Callable[[Any], Any]) -> Any:
    """The same options with each single value changed, in lists and mappings too."""
    if isinstance(options, Mapping):
        return {name: with_each(value, change) for name, value in options.items()}
    return [with_each(item, change) for item in options] if isinstance(options, list | tuple) else change(options)


def file_named(value: Any) -> str | None:
    """The absolute path, if a setting names a file. `os.path` takes any text, where `Path` raises on a long one."""
    is_file = isinstance(value, str | Path) and os.path.isfile(os.path.expanduser(value))  # noqa: PTH111, PTH113
    return str(Path(value).expanduser().resolve()) if is_file else None


def stamp_of(path: str | Path) -> list[int]:
    """Changes whenever the file does. Empty if it is gone."""
    status = Path(path).stat() if Path(path).is_file() else None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns] if status else []
