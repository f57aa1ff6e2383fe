"""Rewrites arguments as people type them into Hydra's grammar, so that neither `+` nor quotes are needed."""

import os
import re
from itertools import product
from typing import Any
from urllib.parse import quote, unquote

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from coxbench.errors import CoxbenchError

_OPEN_SECTIONS = ("dataset.", "method.", "pathways.", "metric_options.")  # their keys are the plugins' own
_ENCODED = "@encoded@"  # marks a key that Hydra's grammar has no way to spell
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
    has_names = key.startswith("++dataset.")
    if sweep or _parses(value, parser):
        value = ",".join(_as_typed(part, parser, has_names) for part in _split(value, ","))
    else:
        value = _as_typed(value, parser, has_names)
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


def decoded(value: Any) -> Any:
    """A composed config, with its keys as they were typed."""
    if isinstance(value, dict):
        return {
            unquote(key.removeprefix(_ENCODED)) if str(key).startswith(_ENCODED) else key: decoded(item)
            for key, item in value.items()
        }
    return list(map(decoded, value)) if isinstance(value, list) else value


def _as_typed(text: str, parser: OverridesParser, has_names: bool) -> str:
    """One value, with quotes around whatever Hydra would refuse or change. Names and ids can look like numbers."""
    text = text.strip()
    items = _split(text[1:-1], ",") if text[1:-1].strip() else []
    if not re.search(r"^\[[^\[]*\][^,]*\[", text):  # as in `[old] data [2]`, which is no list
        if text[:1] + text[-1:] == "[]":
            return f"[{','.join(_as_typed(item, parser, has_names) for item in items)}]"
        pairs = [_split(item, ":") for item in items]
        if text[:1] + text[-1:] == "{}" and all(len(pair) > 1 for pair in pairs):
            entries = (f"{_as_key(key)}:{_as_typed(':'.join(rest), parser, has_names)}" for key, *rest in pairs)
            return f"{{{','.join(entries)}}}"
    is_misread = text[:1] not in "'\"" and re.search(r"\\(?![,()\[\]{}:= ])", text)
    is_name = re.fullmatch(r"\d+(_\d+)+|\d{4,}[eE]\d+", text) and (has_names or re.search(r"_(?!\d{3}(_|$))", text))
    return text if _parses(text, parser) and not (is_misread or is_name) else _quoted(text)


def _as_key(text: str) -> str:
    text = re.sub(r"""^(['"])(.*)\1$""", r"\2", text.strip())
    return text if re.fullmatch(r"[A-Za-z*][\w.*-]*", text, re.ASCII) else _ENCODED + quote(text, safe="")


def _split(text: str, sign: str) -> list[str]:
    """At each sign that is outside brackets and quotes. A quote counts only where a value begins."""
    parts, depth = [""], 0
    for token in re.findall(r"""(?:^|(?<=[,:\[{(]))\s*(?:'[^']*'|"[^"]*")|\\[,:]|.""", text, re.DOTALL):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token == sign and depth <= 0:
            parts.append("")
        else:
            parts[-1] += token
    return parts


def _parses(value: str, parser: OverridesParser) -> bool:
    try:
        parser.parse_overrides([f"x={value}"])
    except HydraException:
        return False
    return True


def _quoted(text: str) -> str:
    return QuotedString(text.replace("${", "\\${"), Quote.single).with_quotes()
