"""`coxbench list`: the names that options can take, and with a name, its parameters."""

import inspect
import re
import shutil
import textwrap
from importlib.resources import files
from pathlib import Path
from typing import Any

from coxbench import registry


def names_and_options(arguments: list[str]) -> tuple[list[str], list[str]]:
    options = [argument for argument in arguments if "=" in argument or argument.startswith("-")]
    return [argument for argument in arguments if argument not in options], options


def main(arguments: list[str]) -> int:
    names, options = names_and_options(arguments)
    if options:
        from coxbench.cli.config import compose  # only then, since Hydra takes as long to load as all the rest

        compose(options, "list")
    pages = [_page(entry) for name in names for entry in registry.find(name)] or _overview()
    print("\n\n".join(pages))
    return 0


def _overview() -> list[str]:
    sections = {
        f"{kind}s": [(name, Path(entry.origin).name, entry.purpose()) for name, entry in registry.entries(kind).items()]
        for kind in registry.KINDS
    }
    sections["experiments"] = [
        (file.name.removesuffix(".yaml"), registry.BUILT_IN, file.read_text("utf-8").splitlines()[1].lstrip("# "))
        for file in sorted((files("coxbench.conf") / "experiment").iterdir(), key=str)
        if file.name.endswith(".yaml")
    ]
    names, origins = (max(len(row[column]) for rows in sections.values() for row in rows) for column in (0, 1))
    pages = [
        "\n".join(
            [title, *(_hanging(f"  {name:<{names}}  {origin:<{origins}}  ", text) for name, origin, text in rows)]
        )
        for title, rows in sections.items()
    ]
    return [*pages, "`coxbench list NAME` shows a plugin's parameters."]


def _hanging(start: str, text: str) -> str:
    width = max(shutil.get_terminal_size((200, 0)).columns, len(start) + 30)
    return textwrap.fill(text, width, initial_indent=start, subsequent_indent=" " * len(start)) or start.rstrip()


def _page(entry: registry.Entry) -> str:
    thing = entry.load()
    if entry.kind == "method":
        text, defaults = _about_method(entry.name)
        prefix = "method"
    else:
        function = getattr(thing, "function", thing)
        text, parameters = inspect.getdoc(function) or "", list(registry.signature(function).parameters.values())
        defaults = {found.name: found.default for found in parameters[entry.kind == "metric" :]}
        prefix = "dataset" if entry.kind == "dataset" else f"metric_options.{entry.name}"
    lines = [f"  {prefix}.{name}={_as_typed(value)}" for name, value in defaults.items()] or ["  none"]
    parts = [f"{entry.name}: a {entry.kind} from {entry.origin}", text, "\n".join(["Parameters and defaults", *lines])]
    return "\n\n".join(filter(None, parts))


def _about_method(name: str) -> tuple[str, dict[str, Any]]:
    """Its docstring, with what those of its bases say of their parameters, and the defaults."""
    from coxbench.models.factory import make_method

    method = make_method(name)
    parts = [method.core, method.on_genes, method]
    values = {key: value for part in (method, *parts[:2]) for key, value in part.get_params(deep=False).items()}
    defaults = {key: value for key, value in values.items() if key not in ("estimator", "fixed", "schema")}
    classes = dict.fromkeys(cls for part in parts for cls in type(part).__mro__)
    own, *bases = (inspect.cleandoc(cls.__doc__ or "") for cls in classes)
    entries = (entry for text in bases for entry in re.findall(r"(?m)^\w+ ?:.*(?:\n +.*)*", text))
    explained = [entry for entry in entries if entry.partition(":")[0].strip() in defaults]
    if space := getattr(method.core, "search_space", None):
        explained.append(f"Optuna's search space: {', '.join(f'{key} {values}' for key, values in space.items())}")
    return "\n\n".join([own, "\n".join(explained)]).strip(), defaults


def _as_typed(value: Any) -> str:
    if value is inspect.Parameter.empty:
        return "(required)"
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_as_typed, value))}]"
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
