"""Files are written whole or not at all, and never over one that is the user's."""

import os
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from coxbench.errors import CoxbenchError


@contextmanager
def replacing(path: Path, *, flush: bool = True) -> Iterator[Path]:
    """Yields a file to write in its place. Readers see the old one or the new, whatever goes wrong."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        if flush:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        try:
            partial.replace(path)
        except PermissionError:  # as on Windows, while a spreadsheet has it open
            raise CoxbenchError(f"{path} cannot be replaced. Close it in other programs, and run this again.") from None
    finally:
        partial.unlink(missing_ok=True)


def is_replaceable(path: Path, beginning: str) -> bool:
    """Whether the file is absent, empty, or begins as only ours does. `beginning` is a regular expression."""
    if not path.is_file():
        return not path.exists()
    with path.open("rb") as file:
        start = file.read(100_000).decode(errors="replace")
    return not start or re.match(beginning, start) is not None


def check_replaceable(path: Path, beginning: str, option: str) -> None:
    if not is_replaceable(path, beginning):
        what = "exists and coxbench did not write it" if path.is_file() else "is a folder or a device"
        raise CoxbenchError(f"{path} {what}, so it is left alone. Move it, or choose another {option}=.")


def write_files(folder: Path, contents: Mapping[str, bytes]) -> None:
    for name, content in contents.items():
        with replacing(folder / name) as partial:
            partial.write_bytes(content)
