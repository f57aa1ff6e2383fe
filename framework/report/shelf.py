"""Draws exhibits into files, and sets them in a page that needs no other file."""

import re
from base64 import b64encode
from dataclasses import dataclass, field
from importlib.metadata import version
from importlib.resources import files
from pathlib import PurePosixPath
from typing import Any

import jinja2
import pandas as pd

from coxbench.comparison import words
from coxbench.data.text.export import as_csv
from coxbench.report.style import rendered, stamp
from coxbench.report.view import Exhibit

_NUMERIC = re.compile(r"(<= )?[-+]?[\d.,]+(e[-+]\d+)?%?( to \S+| \(\S+ to \S+|/\d+( \(\d+%\))?)?|")
_OPEN_ROWS = 16  # a longer table under a figure starts folded


@dataclass
class Shelf:
    """The content of each file so far, by its path in the study's folder."""

    files: dict[str, bytes] = field(default_factory=dict)

    def put(
        self, exhibit: Exhibit, folder: str = "", subject: str = "", reference: str | None = None
    ) -> dict[str, Any]:
        """Keeps an exhibit's files, and returns it as the template takes it. A figure is stamped with its `subject`."""
        if exhibit.figure and subject:
            reference = exhibit.reference or reference
            stamp(exhibit.figure, subject + f" Reference: {reference}." * bool(reference))
        stem = PurePosixPath("figures", folder, exhibit.name).as_posix()
        table, images = as_csv(exhibit.data), rendered(exhibit.figure, stem) if exhibit.figure else {}
        self.files |= {f"{stem}.csv": table} | images
        return {
            "id": f"{folder}-{exhibit.name}".lstrip("-"),
            "path": stem,
            "title": exhibit.title,
            "caption": exhibit.caption,
            "terms": exhibit.terms,
            "finding": exhibit.finding,
            "image": _embedded(images[f"{stem}.svg"], "image/svg+xml") if images else None,
            "png": _embedded(images[f"{stem}.png"], "image/png") if images else None,
            "inches": exhibit.figure.get_figwidth() if exhibit.figure else 0,
            "csv": _embedded(table, "text/csv"),
            "table": None if exhibit.shown is None else _cells(exhibit.shown),
            "folded": bool(images) and exhibit.shown is not None and len(exhibit.shown) > _OPEN_ROWS,
        }


def _embedded(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def _cells(table: pd.DataFrame) -> dict[str, Any]:
    rows = [[words.cell(value) for value in row] for row in table.to_numpy(dtype=object)]
    numeric = [all(_NUMERIC.fullmatch(text) for text in column) for column in zip(*rows, strict=True)]
    return {"headings": list(table.columns), "rows": rows, "numeric": numeric}


def filled(template: str, **contents: Any) -> bytes:
    home = files("coxbench.report")
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (home / name).read_text(encoding="utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(version=version("coxbench"), **contents).encode(errors="replace")
