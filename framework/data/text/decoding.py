"""A user's file as text: unpacked within the limits, and decoded."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import chardet

from coxbench.data.text import limits
from coxbench.errors import CoxbenchError, suggest

_CHUNK = 1 << 24
# What Windows saves in each script. Offered every code page, the detector mistakes short Western text.
_ENCODINGS = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 cp1251 cp932 gb18030 cp949"


@contextmanager
def opened(path: str | Path) -> Iterator[BinaryIO]:
    """The file, open for reading, with the usual failures turned into messages."""
    path = Path(str(path)).expanduser()
    try:
        with path.open("rb", buffering=0) as file:
            yield file
    except FileNotFoundError:
        nearby = sorted(path.parent.glob("*.*"))[:1000]
        hint = suggest(path.name, (file.name for file in nearby)) if nearby else ""
        raise CoxbenchError(f"There is no file {path}. {hint}".strip()) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise CoxbenchError(f"{path} is cut off or damaged ({error}). Copy or download it again.") from None
    except OSError as error:
        raise CoxbenchError(f"{path} cannot be read: {error.strerror or error}.") from None


def read_text(path: str | Path) -> str:
    """The text of a plain or gzipped file in any usual encoding, with `\\n` for every line end."""
    with opened(path) as file:
        data = _unpacked(file, str(path))
    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS.split())["encoding"]
    if encoding is None or "\0" in (text := data.decode(encoding, "replace"))[:20]:
        raise CoxbenchError(f"{path} is not a table. Save it as CSV, TSV (gzipped or not), xlsx, Parquet or .rds.")
    return text.lstrip("\ufeff").replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")


def _unpacked(file: BinaryIO, source: str) -> bytes:
    size = file.seek(0, 2)
    file.seek(0)
    is_packed = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    if not is_packed:
        limits.check_memory(size * limits.BYTES_PER_CHARACTER, source)
        return file.read()
    stream = gzip.GzipFile(fileobj=file)
    chunks, total, lines = [], 0, 0
    while chunk := stream.read(_CHUNK):
        chunks.append(chunk)
        total += len(chunk)
        lines += chunk.count(b"\n")
        # Project the whole from the part read so far: gzip's own record of the size wraps at 4 GB.
        limits.check_memory(total * size / file.tell() * limits.BYTES_PER_CHARACTER, source)
        limits.check_table(lines, 1, source)
    return b"".join(chunks)
