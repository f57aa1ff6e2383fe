"""Where a cohort was read from, and the state of those files then."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Source:
    """A dataset's name and options, with absolute paths so that the working folder is no matter."""

    dataset: str
    options: dict[str, Any]
    stamps: dict[str, list[int]]  # by file

    @classmethod
    def of(cls, dataset: str, options: Mapping[str, Any]) -> "Source":
        stamps: dict[str, list[int]] = {}

        def absolute(value: Any) -> Any:
            if path := file_named(value):
                stamps[path] = stamp_of(path)
            return path or value

        return cls(dataset, with_each(options, absolute), stamps)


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
