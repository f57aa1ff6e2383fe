"""An estimator's parameters: how they are declared, and which differ from their defaults."""

import inspect
from dataclasses import dataclass
from numbers import Real
from typing import Any, dataclass_transform

from coxbench.errors import CoxbenchError

COVARIATES = ("genomic", "combined", "clinical")
DEFAULT_CLIP = 0.025
STEP_OPTIONS = ("gene_sets", "gene_map", "screen_genes", "clusters", "shuffle", "nested")  # of the pathway step


@dataclass_transform(kw_only_default=True, eq_default=False)
def parameters[Estimator](cls: type[Estimator]) -> type[Estimator]:
    """Make a class's fields its keyword parameters, and leave its repr and equality to scikit-learn."""
    return dataclass(kw_only=True, repr=False, eq=False)(cls)


def changed_parameters(estimator: Any) -> dict[str, Any]:
    """Those that differ from their class's defaults."""
    declared = inspect.signature(type(estimator)).parameters
    return {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if name not in declared or not _is_same(value, declared[name].default)
    }


def _is_same(value: Any, default: Any) -> bool:
    if isinstance(value, list | tuple) and isinstance(default, list | tuple):
        return len(value) == len(default) and all(map(_is_same, value, default, strict=True))
    are_numbers = isinstance(value, Real) and isinstance(default, Real)
    return (are_numbers and value == default) or repr(value) == repr(default)  # by repr, NaN equals itself


def check_switches(estimator: Any) -> None:
    """The text "no" would pass for true."""
    for name, declared in inspect.signature(type(estimator)).parameters.items():
        if declared.annotation in (bool, bool | None) and isinstance(value := getattr(estimator, name), str):
            raise CoxbenchError(f"{name} must be true or false, not {value!r}.")
