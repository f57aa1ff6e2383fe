"""A method around another estimator, whose parameters it takes by their plain names."""

from dataclasses import field
from typing import Any, Self

from sklearn.base import clone

from coxbench.errors import CoxbenchError, suggest
from coxbench.models.method import Method
from coxbench.models.parameters import parameters

NESTED = "estimator__"  # reaches the inner estimator's parameter where the wrapper has one of that name


@parameters
class Wrapper(Method):
    estimator: Any = field(kw_only=False)

    @property
    def inner(self) -> Any:
        return self.estimator

    def _inner_params(self) -> dict[str, Any]:
        return self.inner.get_params() if hasattr(self.inner, "get_params") else {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        own, theirs = super().get_params(deep=False), self._inner_params() if deep else {}
        return theirs | {NESTED + name: value for name, value in theirs.items()} | own

    def set_params(self, **params: Any) -> Self:
        ours = self.get_params(deep=False)
        super().set_params(**{name: value for name, value in params.items() if name in ours})
        theirs = {name.removeprefix(NESTED): value for name, value in params.items() if name not in ours}
        known = self._inner_params()
        self.require(theirs)
        if any(value is not known[name] for name, value in theirs.items()):
            self.estimator = clone(self.inner).set_params(**theirs)  # the caller's own object stays as it was
        return self

    def require(self, names: Any, where: str = "") -> None:
        for name in set(names) - self.inner.get_params().keys() if names else ():
            hint = suggest(name, [known for known in self.get_params() if not known.startswith("estimator")])
            raise CoxbenchError(f"{type(self.inner).__name__} has no parameter {name!r}{where}. {hint}")
