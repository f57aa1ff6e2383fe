"""Rewrites arguments as people type them into Hydra's grammar, so that neither `+` nor quotes are needed."""

import os
import re
from itertools import accumulate, product

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from coxbench.errors import CoxbenchError

_OPEN_SECTIONS = ("dataset.", "method.", "pathways.", "metric_options.")  # their keys are the plugins' own
_ALWAYS_TEXT = ("output", "model", "predictions", "label", "primary", "reference")


def as_override(argument: str, parser: OverridesParser, *, sweep: bool) -> str:
    if argument.startswith("~"):
        return argument
    key, equals, value = argument.partition("=")
    if not equals or not re.fullmatch(r"\+{0,2}[\w./@-]+", key):
        raise CoxbenchError(f"{argument!r} is not an option. Write key=value, in quotes if it has spaces.")
    if key == "pathways":
        key, value = (
            "pathways.gene_sets",
            "go_bp" if value == "true" else "null" if value == "false" else value,
        )
    if key == "tracking" and not value.startswith("{"):
        key = "tracking.enabled"
    if key.lstrip("+").startswith(_OPEN_SECTIONS):
        key = "++" + key.lstrip("+")
    is_quoted = value[:1] in ("'", '"') and _parses(value, parser)
    is_path = re.search(r"[,\[{(=]", value) and os.path.exists(value)  # noqa: PTH110 (Path raises on long text)
    if not is_quoted and (is_path or (key in _ALWAYS_TEXT and value != "null")):
        return f"{key}={_quoted(value)}"
    if not _parses(value, parser):
        value = _mended(value, parser, sweep)
    if not sweep and parser.parse_override(f"x={value}").is_sweep_override():
        as_list = f"'{key.lstrip('+')}=[{value}]'"
        raise CoxbenchError(f"{argument} gives several values. Add -m to sweep over them, or write a list: {as_list}.")
    return f"{key}={value}"


def expand(overrides: list[str], parser: OverridesParser) -> list[list[str]]:
    """The overrides of each job of a sweep."""
    choices = {}
    for line, override in zip(overrides, parser.parse_overrides(overrides), strict=True):
        key = override.get_key_element()
        if not override.is_sweep_override():
            choices[key] = [line]
        elif override.is_discrete_sweep():
            choices[key] = [f"{key}={value}" for value in override.sweep_string_iterator()]
        else:
            raise CoxbenchError(f"{line} has no list of values. To search a range, use tuner=optuna.")
    return [list(job) for job in product(*choices.values())]


def _mended(value: str, parser: OverridesParser, sweep: bool) -> str:
    def items(text: str) -> str:
        depths = accumulate((letter == "(") - (letter == ")") for letter in text)  # a formula has commas of its own
        marked = "".join(
            "\0" if letter == "," and depth <= 0 else letter for letter, depth in zip(text, depths, strict=True)
        )
        parts = (part.strip() for part in marked.split("\0"))
        return ",".join(part if _parses(part, parser) and part[:1] != "[" else _quoted(part) for part in parts)

    if value.startswith("[") and value.endswith("]"):
        return f"[{items(value[1:-1])}]"
    return items(value) if sweep else _quoted(value)


def _parses(value: str, parser: OverridesParser) -> bool:
    try:
        parser.parse_overrides([f"x={value}"])
    except HydraException:
        return False
    return True


def _quoted(text: str) -> str:
    return QuotedString(text.replace("${", "\\${"), Quote.single).with_quotes()
