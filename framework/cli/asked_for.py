"""Reads which cohorts and which models a config asks for."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from coxbench import registry
from coxbench.cli.config import Config, as_list
from coxbench.data.read.options import listed
from coxbench.errors import CoxbenchError, some, suggest
from coxbench.models.factory import make_method
from coxbench.study import DEFAULT_METHOD
from coxbench.study.model_request import Request

DEFAULT_DATASET = "gse1992"

_SHARED_OPTIONS = ("ties", "curved", "clip", "standardize", "cv", "tuner", "trials")


def datasets_of(config: Config) -> list[tuple[str, dict[str, Any]]]:
    """Each dataset's name and options: that of `dataset=`, or else an experiment's `datasets`."""
    options = dict(config.get("dataset") or {})
    name = options.pop("dataset", None)
    entries = [_entry(entry, "dataset") for entry in as_list(config.get("datasets")) or [DEFAULT_DATASET]]
    chosen = _narrowed(entries, "dataset", name)
    return [(entry.pop("dataset"), entry | options) for entry in chosen]


def with_scores(dataset: str, options: dict[str, Any], configs: Sequence[Config]) -> dict[str, Any]:
    """A dataset's options, so that it reads the score columns which any method of the sweep names."""
    if "scores" not in registry.signature(registry.entry("dataset", dataset).load()).parameters:
        return options
    wanted = listed(options.get("scores"))
    for request in (request for config in configs for request in requests_of(config)):
        method = make_method(request.method)
        given = {
            name: value
            for name, value in {**request.offered, **request.parameters}.items()
            if name in method.get_params()
        }
        wanted += method.set_params(**given).scores
    return options | {"scores": list(dict.fromkeys(wanted))} if wanted else options


def requests_of(config: Config) -> Iterator[Request]:
    """The models of `method=`, or else an experiment's `models`, for each kind of `covariates`."""
    offered = _offered(config)
    for entry in _narrowed(_listed_models(config), "method", (config.get("method") or {}).get("method")):
        own = set(entry)
        method, label = entry.pop("method"), entry.pop("label", None) or config.get("label")
        kinds = entry.pop("covariates", config.get("covariates"))
        whole = entry.pop("whole_cohort", False)
        pathways = _pathways(entry.pop("pathways", None), config.get("pathways") or {})
        step = {"pathways", *(f"pathways.{name}" for name in pathways or ()), *(pathways or ())}
        shows = {"covariates", *offered, *(step if "pathways" not in own else ())} - own
        if config.get("label"):
            shows = set()
        for kind in as_list(kinds) or [None]:
            yield Request(
                method,
                label=label and str(label),
                covariates=kind,
                parameters=entry,
                offered=offered,
                pathways=pathways,
                whole=whole,
                label_shows=shows | ({"covariates"} if isinstance(kinds, list) else set()),
            )


def check_parameters(configs: Sequence[Config]) -> None:
    """A `method.NAME` goes to the methods of a sweep or an experiment that have it, but one of them must."""
    methods = {request.method for config in configs for request in requests_of(config)}
    methods |= {entry["method"] for config in configs if config.get("models") for entry in _listed_models(config)}
    known = sorted({name for method in methods for name in make_method(method).get_params()})
    given = {name for config in configs for name in config.get("method") or {}} - {"method"}
    if len(methods) == 1:
        registry.entry("method", min(methods)).check_parameters(given, known)
    for name in given.difference(known):
        raise CoxbenchError(f"None of these methods has a parameter {name!r}. {suggest(name, known)}")
    if "tuner" not in known and any(config.get("tuner") == "optuna" for config in configs):
        raise CoxbenchError(f"tuner=optuna has nothing to tune in {some(sorted(methods))}. Choose another method=.")


def _offered(config: Config) -> dict[str, Any]:
    shared = {name: config[name] for name in _SHARED_OPTIONS if config.get(name) is not None}
    return shared | {name: value for name, value in (config.get("method") or {}).items() if name != "method"}


def _listed_models(config: Config) -> list[dict[str, Any]]:
    return [_entry(entry, "method") for entry in as_list(config.get("models")) or [DEFAULT_METHOD]]


def _entry(entry: Any, kind: str) -> dict[str, Any]:
    if isinstance(entry, str):
        return {kind: entry}
    if not isinstance(entry, dict) or kind not in entry:
        raise CoxbenchError(f"{entry!r} names no {kind}. Write a name, or {{{kind}: NAME, ...}}.")
    return dict(entry)


def _narrowed(entries: list[dict[str, Any]], kind: str, name: str | None) -> list[dict[str, Any]]:
    """A name picks its entries from an experiment's list, or replaces a list that lacks it."""
    return entries if name is None else [entry for entry in entries if entry[kind] == name] or [{kind: name}]


def _pathways(own: Any, shared: Mapping[str, Any]) -> dict[str, Any] | None:
    """A model's own `pathways` is a source of gene sets, a mapping of options, or false for none."""
    if own is False:
        return None
    own = {"gene_sets": own} if isinstance(own, str) else own
    options = {name: value for name, value in {**shared, **(own or {})}.items() if value is not None}
    is_off = "gene_sets" in shared and shared["gene_sets"] is None and own is None
    return None if is_off or not options else options
