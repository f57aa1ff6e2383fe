"""Checked downloads. A file enters the cache only whole, and only after it has passed its check."""

import hashlib
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from coxbench.errors import CoxbenchError

logger = logging.getLogger("coxbench")

Check = Callable[[Path], object]
"""Raises `CoxbenchError`, with the reason, for a file that is not the one wanted."""


class NotOnServer(CoxbenchError):
    """The server answered that it has no such file."""


def sha256(expected: str) -> Check:
    return lambda path: _compare(hashlib.sha256(path.read_bytes()).hexdigest(), expected)


def git_blob(expected: str) -> Check:
    """Checks the hash by which git knows a file."""
    return lambda path: _compare(
        hashlib.sha1(b"blob %d\0" % path.stat().st_size + path.read_bytes()).hexdigest(), expected
    )


def _compare(found: str, expected: str) -> None:
    if found != expected:
        raise CoxbenchError(f"Its hash is {found[:12]}, not {expected[:12]}: it is damaged or another file.")


def cache_folders() -> list[Path]:
    """Where files are looked for: `COXBENCH_DATA`, then the user's cache if that is unset or read-only."""
    if not (named := os.environ.get("COXBENCH_DATA")):
        return [user_cache_path("coxbench")]
    folder = Path(named).expanduser().absolute()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    return [folder] if os.access(nearest, os.W_OK) else [folder, user_cache_path("coxbench")]


def cached(name: str) -> Path | None:
    return next((folder / name for folder in cache_folders() if (folder / name).is_file()), None)


def fetch(url: str, name: str, check: Check) -> Path:
    """The cached file of this name, downloaded first if it is absent. `check` runs on it either way."""
    if path := cached(name):
        try:
            check(path)
        except CoxbenchError as error:
            raise CoxbenchError(f"Cannot use {path}. {error} Delete it, or replace it with {url}") from None
        return path
    folders = cache_folders()
    by_hand = f"Download {url} and save it as {folders[0] / name}"
    if os.environ.get("COXBENCH_OFFLINE", "") not in ("", "0"):
        raise CoxbenchError(f"{name} is not in the cache, and COXBENCH_OFFLINE is set. {by_hand}")
    try:
        folders[-1].mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folders[-1], prefix=".download-") as scratch:
            partial = Path(scratch, name)
            _download(url, partial)
            check(partial)
            return partial.replace(folders[-1] / name)
    except (CoxbenchError, OSError) as error:
        kind = NotOnServer if isinstance(error, NotOnServer) else CoxbenchError
        raise kind(f"Could not download {name}. {str(error).rstrip('.')}. {by_hand}") from None


def _download(url: str, target: Path) -> None:
    import pooch
    import requests

    logger.info("Downloading %s", url)
    try:
        pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), chunk_size=2**16)(url, target, None)
    except requests.HTTPError as error:
        status = error.response.status_code
        raise (NotOnServer if status == 404 else CoxbenchError)(f"The server answered {status}.") from None
    except requests.exceptions.ChunkedEncodingError:
        raise CoxbenchError("The download was cut off.") from None
    except requests.RequestException as error:
        raise CoxbenchError(f"The connection failed ({type(error).__name__}).") from None
