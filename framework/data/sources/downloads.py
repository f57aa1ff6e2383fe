"""Checked downloads. A file enters the cache only whole, and only after it has passed its check."""

import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

from platformdirs import user_cache_path

from coxbench.errors import CoxbenchError

logger = logging.getLogger("coxbench")

_PATIENCE = (20, 300)  # seconds to connect, and for GEO to put a record together, which GEOquery gives minutes too
_FIRST_WAIT = 1.0

type Check = Callable[[Path], object]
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
        raise CoxbenchError(f"The file's hash is {found[:12]}, not {expected[:12]}: it is damaged or another file.")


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
    fetch_and_read(url, name, check)
    return cast(Path, cached(name))


def fetch_and_read[Content](url: str, name: str, read: Callable[[Path], Content]) -> Content:
    """Like `fetch`, for a file that has no known hash: being readable is its check."""
    if path := cached(name):
        try:
            return read(path)
        except CoxbenchError as error:
            raise CoxbenchError(f"Cannot use {path}. {error} To fetch {url} anew, delete it.") from None
    folders = cache_folders()
    by_hand = f"Download {url} and save it as {folders[0] / name}"
    if os.environ.get("COXBENCH_OFFLINE", "") not in ("", "0"):
        raise CoxbenchError(f"{name} is not in the cache, and COXBENCH_OFFLINE is set. {by_hand}")
    try:
        folders[-1].mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folders[-1], prefix=".download-") as scratch:
            partial = Path(scratch, name)
            _download(url, partial, by_hand)
            try:
                content = read(partial)
            except CoxbenchError as error:
                reason = str(error).replace(str(partial), name)
                raise CoxbenchError(f"{reason} The download from {url} was not kept.") from None
            partial.replace(folders[-1] / name)
    except OSError as error:
        raise CoxbenchError(
            f"Cannot save {name} in {folders[-1]}: {error.strerror}. Set COXBENCH_DATA to another folder."
        ) from None
    return content


def _may_pass(error: BaseException) -> bool:
    import requests

    if isinstance(error, requests.HTTPError) and error.response is not None:
        error.response.close()
        return error.response.status_code in (408, 429) or error.response.status_code >= 500
    return isinstance(error, requests.RequestException)


def _download(url: str, target: Path, by_hand: str) -> None:
    import pooch
    import requests
    from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

    from coxbench.progress import TransferBar, progress_bar

    logger.info("Downloading %s", url)
    retrying = Retrying(
        stop=stop_after_attempt(4),
        wait=wait_exponential(_FIRST_WAIT),
        retry=retry_if_exception(_may_pass),
        reraise=True,
    )
    try:
        for attempt in retrying:
            with attempt, progress_bar() as bar:
                shown = TransferBar(bar, target.name)
                pooch.HTTPDownloader(progressbar=shown, chunk_size=2**16, timeout=_PATIENCE)(url, target, None)
    except requests.RequestException as error:
        status = None if error.response is None else error.response.status_code
        if isinstance(error, requests.exceptions.ChunkedEncodingError):
            reason = "the transfer was cut off"
        else:
            reason = f"the server answered {status}" if status else f"no connection ({type(error).__name__})"
        kind = NotOnServer if status == 404 else CoxbenchError
        raise kind(f"Could not get {target.name}: {reason}. {by_hand}") from None
