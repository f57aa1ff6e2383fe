"""What a user says about a cohort's tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from coxbench.data.schema import Recipe
from coxbench.data.text.cells import texts
from coxbench.errors import CoxbenchError, suggest

Names = str | Sequence[str]

_ALLOWED = {
    "transform": ("none", "log2", "log_cpm"),
    "genes_in": ("rows", "columns"),
    "decimal": ("point", "comma"),
}


@dataclass(kw_only=True)
class Choices:
    """The options of `Cohort.from_frames` and of the `files` dataset; docs/your-data.md explains each."""

    time: Names | None = None
    event: str | None = None
    covariates: Names = ()
    id: str | None = None
    genes: Names | None = None
    genes_in: str | None = None
    exclude: Names = ()
    event_value: object = None
    time_unit: str | None = None
    date_format: str | None = None
    categorical: Names | Mapping[str, object] = ()
    missing: Names | Mapping[str, object] = ()
    not_missing: Names = ()
    decimal: str | None = None
    transform: str | None = None
    min_cpm: float = 1.0
    min_share: float = 0.2
    strata: Names | None = None
    group: str | None = None
    split: str | None = None
    test_value: object = None
    where: Mapping[str, object] | None = None
    recipe: Recipe = field(default_factory=Recipe)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Choices":
        known = [option.name for option in fields(cls)]
        for name in options.keys() - set(known):
            raise CoxbenchError(f"There is no option {name!r}. {suggest(name, known)}")
        return cls(**{name: value for name, value in options.items() if value is not None})

    @classmethod
    def for_scoring(cls, recipe: Recipe, options: Mapping[str, Any]) -> "Choices":
        """The choices that matter without an outcome. The recipe names the covariates."""
        unused = dict.fromkeys(("time", "event", "group", "split", "covariates"))
        return cls.of({**options, **unused, "recipe": recipe})

    def __post_init__(self) -> None:
        for name, allowed in _ALLOWED.items():
            if (value := getattr(self, name)) not in (None, *allowed):
                raise CoxbenchError(f"dataset.{name} cannot be {value!r}. {suggest(value, allowed)}")
        for name, most in (("min_cpm", 1e6), ("min_share", 1)):
            if not isinstance(value := getattr(self, name), int | float) or not 0 <= value <= most:
                raise CoxbenchError(f"dataset.{name} must be a number from 0 to {most:,.0f}, not {value!r}.")
        self.covariates = listed(self.covariates) or list(self.recipe.get("covariates", ()))
        self.not_missing = [*self.recipe.get("not_missing", ()), *listed(self.not_missing)]
        self.transform = self.transform or self.recipe.get("transform")

    @property
    def decimal_mark(self) -> str | None:
        return {"point": ".", "comma": ",", None: None}[self.decimal]

    @property
    def missing_codes(self) -> dict[str, list[str]]:
        """The user's own spellings of a missing value, by column. Those under `*` hold everywhere."""
        given = self.missing if isinstance(self.missing, Mapping) else {"*": self.missing}
        codes = dict(self.recipe.get("missing", {}))
        for name, values in given.items():
            codes[str(name)] = list(dict.fromkeys([*codes.get(str(name), ()), *listed(values)]))
        return {name: values for name, values in codes.items() if values}

    @property
    def columns(self) -> list[str]:
        """Every clinical column that has a role."""
        roles = (self.time, self.event, self.covariates, self.strata, self.group, self.split, self.id, self.where)
        return [name for role in roles for name in listed(role)]


def listed(value: Any) -> list[str]:
    """One value or several, as a list of text. Hydra hands over `1` and `true` as a number and a bool."""
    if value is None:
        return []
    return texts([value] if isinstance(value, str) or not hasattr(value, "__iter__") else value)
