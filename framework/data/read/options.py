"""What a user says about a cohort's tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from coxbench.data.formula import parse_formula
from coxbench.data.pooling.common_genes import Platform
from coxbench.data.schema import EXPRESSION, Recipe
from coxbench.data.text.cells import name_key, texts
from coxbench.errors import CoxbenchError, suggest

type Names = str | Sequence[str]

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
    formula: str | None = None
    impute: bool | None = None
    scores: Names = ()
    blocks: Mapping[str, Any] = field(default_factory=dict)
    id: str | None = None
    genes: Any = None  # names, or a `Platform`
    genes_in: str | None = None
    exclude: Names = ()
    event_value: object = None
    competing_value: object = None
    entry: str | None = None
    time_unit: str | None = None
    date_format: str | None = None
    categorical: Names | Mapping[str, object] = ()
    missing: Names | Mapping[str, object] = ()
    not_missing: Names = ()
    decimal: str | None = None
    transform: Any = None  # a name, or one for each block
    min_cpm: float = 1.0
    min_share: float = 0.2
    strata: Names | None = None
    group: str | None = None
    split: str | None = None
    test_value: object = None
    where: Mapping[str, object] | None = None
    recipe: Recipe = field(default_factory=Recipe)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Choices:
        known = [option.name for option in fields(cls)]
        for name in options.keys() - set(known):
            raise CoxbenchError(f"There is no option {name!r}. {suggest(name, known)}")
        return cls(**{name: value for name, value in options.items() if value is not None})

    @classmethod
    def for_scoring(cls, recipe: Recipe, options: Mapping[str, Any]) -> Choices:
        """The choices that matter without an outcome. The recipe names the covariates."""
        unused = dict.fromkeys(("time", "event", "entry", "group", "split", "covariates", "formula", "scores"))
        return cls.of({**options, **unused, "recipe": recipe})

    def __post_init__(self) -> None:
        if not isinstance(self.blocks, Mapping) or EXPRESSION in self.blocks:
            raise CoxbenchError(
                "dataset.blocks names each table beside the expression, in quotes: "
                "'dataset.blocks={mutation:mut.csv,cnv:cnv.csv}'."
            )
        self.platform: Platform | None = self.genes if isinstance(self.genes, Platform) else None
        self.genes = None if self.platform else self.genes
        self._transforms = dict(self.transform) if isinstance(self.transform, Mapping) else {EXPRESSION: self.transform}
        self.transform = self._transforms.pop(EXPRESSION, None)
        for name in self._transforms.keys() - self.blocks.keys():
            raise CoxbenchError(
                f"dataset.transform names no block {name!r}. {suggest(name, [EXPRESSION, *self.blocks])}"
            )
        for name, allowed in _ALLOWED.items():
            if (value := getattr(self, name)) not in (None, *allowed):
                raise CoxbenchError(f"dataset.{name} cannot be {value!r}. {suggest(value, allowed)}")
        for name, most in (("min_cpm", 1e6), ("min_share", 1)):
            if not isinstance(value := getattr(self, name), int | float) or not 0 <= value <= most:
                raise CoxbenchError(f"dataset.{name} must be a number from 0 to {most:,.0f}, not {value!r}.")
        if not isinstance(self.impute, bool | None):
            raise CoxbenchError(f"dataset.impute must be true or false, not {self.impute!r}.")
        self.covariates = with_formula(listed(self.covariates) or self.recipe.get("covariates"), self.formula)
        scores = dict.fromkeys([*listed(self.scores), *self.recipe.get("scores", ())])
        self.scores = [name for name in scores if name not in self.covariates]
        self.impute = self.recipe.get("impute", False) if self.impute is None else self.impute
        self.not_missing = [*self.recipe.get("not_missing", ()), *listed(self.not_missing)]
        self.transform = self.transform or self.recipe.get("transform")

    def for_block(self, name: str) -> Choices:
        """The choices that hold for a further table."""
        shared: dict[str, Any] = {"missing": self.missing_codes.get("*", ()), "not_missing": self.not_missing}
        recipe = self.recipe.get("blocks", {}).get(name, {})
        return Choices(transform=self._transforms.get(name), recipe=recipe, decimal=self.decimal, **shared)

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
        return [name for role in (*roles, self.scores, self.entry) for name in listed(role)]


def with_formula(covariates: Any, formula: str | None) -> list[str]:
    """The covariates that were named, and then the formula's. Its spelling holds where they name one column."""
    own = {name_key(name): name for name in (parse_formula(formula).columns if formula else ())}
    named = [own.get(name_key(name), name) for name in listed(covariates)]
    return named + [name for name in own.values() if name not in named]


def listed(value: Any) -> list[str]:
    """One value or several, as a list of text. Hydra hands over `1` and `true` as a number and a bool."""
    if value is None:
        return []
    return texts([value] if isinstance(value, str) or not hasattr(value, "__iter__") else value)
