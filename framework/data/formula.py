"""The clinical model's formula, as data. formulaic expands its terms, and nothing in it is ever run as Python."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coxbench.data.text.cells import as_text, plain
from coxbench.errors import CoxbenchError, some, suggest

type Floats = NDArray[np.float64]
type Expression = Sequence[Any]  # ("column", name), ("constant", value), or a function's name and its arguments
type Value = Floats | dict[str, Floats]  # a number for each patient, or a factor: by level, each patient's share in it

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")},
    **{"minimum": np.minimum, "maximum": np.maximum, "pmin": np.minimum, "pmax": np.maximum},
}
_OPERATORS: dict[str, Callable[..., Any]] = {  # by their names in Python's syntax tree
    **{"Add": np.add, "Sub": np.subtract, "Mult": np.multiply, "Div": np.divide, "Pow": np.power, "USub": np.negative},
    **{"Gt": np.greater, "GtE": np.greater_equal, "Lt": np.less, "LtE": np.less_equal},
    **{"Eq": np.equal, "NotEq": np.not_equal, "And": np.multiply, "Or": lambda a, b: a + b - a * b},
}
_CURVES = {"cr": "df", "ns": "df", "bs": "df", "rcs": "knots", "poly": "degree"}  # with their second arguments
_AS_FACTOR = ("C", "factor", "as_factor")
_AS_NUMBER = ("as_numeric", "as_integer")
_R_SPELLINGS = {"&": " and ", "|": " or "}
_QUOTED = r"`[^`]*`|'[^']*'|\"[^\"]*\""
_LONGEST, _MOST_TERMS, _MOST_DF = 2000, 300, 20


@dataclass(frozen=True)
class Variable:
    """A number or a factor, made from the covariates.

    curve: the kind of spline or polynomial, with `df` terms in all. `degree` is that of `bs` and `poly`.
    knots: as given, and after a fit as learned: then the two outer ones too.
    every_level: a factor gets an indicator for its reference too, as in an interaction without its main effect.
    """

    label: Any
    expression: Expression
    curve: str = ""
    df: int = 1
    degree: int = 3
    knots: Sequence[float] = ()
    every_level: bool = False

    @classmethod
    def of(cls, column: Any) -> Variable:
        return cls(column, ("column", column))

    @property
    def is_column(self) -> bool:
        return bool(self.expression[0] == "column")

    def value(self, covariates: Mapping[Any, Value], ids: pd.Index) -> Value:
        value: Value = _evaluate(self.expression, covariates)
        if isinstance(value, dict) and self.curve:
            raise CoxbenchError(f"{self.curve} needs a number, and {self.label} is a factor.")
        if not isinstance(value, dict) and not np.isfinite(value).all():
            raise CoxbenchError(
                f"{self.label} has no finite value for the patients {some(ids[~np.isfinite(value)])}. "
                "For a number that can be 0, write log(x + 1)."
            )
        return value


type Term = tuple[Variable, ...]  # their product


def columns_of(terms: Iterable[Term]) -> list[Any]:
    def within(expression: Expression) -> Iterator[Any]:
        if expression[0] == "column":
            yield expression[1]
        for part in expression[1:] if expression[0] not in ("column", "constant") else ():
            yield from within(part)

    return list(dict.fromkeys(name for term in terms for variable in term for name in within(variable.expression)))


@dataclass(frozen=True)
class Formula:
    """`factors` are the columns that it makes factors of."""

    text: str
    terms: tuple[Term, ...]
    factors: tuple[str, ...]

    @property
    def columns(self) -> list[str]:
        return columns_of(self.terms)


def parse_formula(text: Any) -> Formula:
    if not isinstance(text, str) or len(text) > _LONGEST:
        raise CoxbenchError(
            f"dataset.formula must be one text of up to {_LONGEST:,} characters, such as 'cr(age, df=3) + stage'."
        )
    return _parsed(text)


@cache
def _parsed(text: str) -> Formula:
    import formulaic

    left, _, right = text.rpartition("~")
    try:
        if left.strip():
            raise ValueError("Give only what stands after the ~, and the outcome in dataset.time and dataset.event")
        found = [term for term in formulaic.Formula(_as_python(right)) if term.degree]
        if not 0 < len(found) <= _MOST_TERMS:
            raise ValueError(f"It needs from 1 to {_MOST_TERMS} terms")
        factors: list[str] = []
        terms = [
            tuple(
                Variable.of(part.expr) if part.eval_method.value == "lookup" else _variable(part.expr, factors)
                for part in term.factors
            )
            for term in found
        ]
    except (formulaic.errors.FormulaicError, AttributeError, SyntaxError, ValueError, RecursionError) as error:
        cause = str(error).partition("\n")[0].rstrip(".") if not isinstance(error, AttributeError) else "It has parts"
        hint = "" if type(error) is ValueError else " Write a threshold as I(age > 60), and an odd name in `backticks`."
        raise CoxbenchError(f"Cannot read the formula {text!r}. {cause}.{hint}") from None
    return Formula(text.strip(), tuple(dict.fromkeys(terms)), tuple(factors))


def _as_python(text: str) -> str:
    """R's powers, negation, dotted names and %in%."""
    text = re.sub(r"!(?!=)", " not ", text.replace("^", "**"))
    text = re.sub(r"\b(as|Boundary)\.(?=(numeric|integer|factor)\(|knots)", r"\1_", text)
    return re.sub(r"%in%\s*c\(([^()]*)\)", r" in [\1]", text)


def _variable(code: str, factors: list[str]) -> Variable:
    odd_names: dict[str, str] = {}

    def respelt(match: re.Match[str]) -> str:
        if match[0].startswith("`"):
            odd_names[name := f"_odd_{len(odd_names)}_"] = match[0][1:-1]
            return name
        return _R_SPELLINGS.get(match[0], match[0])

    node = ast.parse(re.sub(rf"{_QUOTED}|[&|]", respelt, code).strip(), mode="eval").body
    function, settings = _called(node), dict[str, Any]()
    if isinstance(node, ast.Call) and node.args and function in (*_CURVES, *_AS_FACTOR):
        given = {str(keyword.arg): keyword.value for keyword in node.keywords}
        given |= {_CURVES.get(function, "levels"): value for value in node.args[1:]}
        if function in _AS_FACTOR and given:
            raise ValueError("Choose a reference level in dataset.categorical")
        settings, node = _curve(function, given) if function in _CURVES else {}, node.args[0]
    expression = _expression(node, odd_names)
    if not columns_of([(variable := Variable(ast.unparse(node), expression, **settings),)]):
        raise ValueError(f"{code} names no covariate")
    if function in _AS_FACTOR and variable.is_column:
        factors.append(expression[1])
    label = re.sub(r"_odd_\d+_", lambda match: odd_names[match[0]], variable.label)
    return replace(variable, label=expression[1] if variable.is_column else label)


def _called(node: ast.expr) -> str:
    return re.sub(r"^(np|numpy)\.", "", ast.unparse(node.func)) if isinstance(node, ast.Call) else ""


def _curve(kind: str, given: dict[str, ast.expr]) -> dict[str, Any]:
    """`cr`'s df leaves out the constant, with or without formulaic's constraints='center'."""
    allowed = {"poly": ["degree"], "bs": ["df", "knots", "degree"], "rcs": ["knots"]}.get(kind, ["df", "knots"])
    for name in given.keys() - {*allowed, "constraints", "raw"}:
        raise ValueError(f"{kind} takes {some(allowed)}, and no {name.replace('_', '.')}")
    values: dict[str, Any] = {
        name: list(map(ast.literal_eval, node.args)) if isinstance(node, ast.Call) else ast.literal_eval(node)
        for name, node in given.items()
        if name in allowed
    }
    if kind == "rcs" and isinstance(values.setdefault("knots", 5), int):
        values["df"] = values.pop("knots") - 1
    knots, degree = values.get("knots", ()), values.get("degree", 1 if kind == "poly" else 3)
    knots = knots if isinstance(knots, list | tuple) else [knots]
    df = degree if kind == "poly" else values.get("df", 3)
    if not all(isinstance(count, int) and 1 <= count <= _MOST_DF for count in (df, degree, len(knots) or 1)):
        raise ValueError(f"{kind} can have from 1 to {_MOST_DF} terms")
    if not all(isinstance(knot, int | float) for knot in knots):
        raise ValueError("Knots must be numbers")
    return {"curve": kind, "df": df, "degree": degree, "knots": tuple(sorted(map(float, knots)))}


def _expression(node: ast.expr, odd_names: Mapping[str, str]) -> Expression:
    def of(function: Any, *parts: ast.expr) -> Expression:
        name = function if isinstance(function, str) else type(function).__name__
        return (name, *(_expression(part, odd_names) for part in parts))

    match node:
        case ast.Constant(value=str() | int() | float() as value):
            return ("constant", value if isinstance(value, str) else float(value))
        case ast.Name() | ast.Attribute() if re.fullmatch(r"[\w.]+", name := ast.unparse(node)):
            return ("column", odd_names.get(name, name))
        case ast.Call(args=[inner], keywords=[]) if _called(node) == "I":
            return _expression(inner, odd_names)
        case ast.Call(args=parts, keywords=[]) if _called(node) in _FUNCTIONS:
            if len(parts) == getattr(_FUNCTIONS[_called(node)], "nin", None):
                return of(_called(node), *parts)
        case ast.Call() if _called(node) in ("strata", "cluster"):
            raise ValueError("Name strata in dataset.strata, and clusters in dataset.group")
        case ast.Call(args=[inner], keywords=[]) if _called(node) in _AS_NUMBER:
            return of("Mult", inner, ast.Constant(1))
        case ast.Compare(left, [ast.In()], [ast.List(elts=[_, *_] as levels)]):
            return reduce(lambda some_of, other: ("Or", some_of, other), (of("Eq", left, level) for level in levels))
        case ast.UnaryOp(op=ast.Not(), operand=inner):
            return of("Sub", ast.Constant(1), inner)
        case ast.Call() if _called(node) not in _CURVES:
            raise ValueError(
                f"It has no function {_called(node)}. {suggest(_called(node), [*_CURVES, *_FUNCTIONS])[:-1]}"
            )
        case ast.UnaryOp(op=ast.USub() as operator, operand=inner):
            return of(operator, inner)
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
            if type(operator).__name__ in _OPERATORS:
                return of(operator, left, right)
        case ast.BoolOp(op=junction, values=parts):
            return reduce(lambda left, right: (type(junction).__name__, left, right), of("", *parts)[1:])
    raise ValueError(f"{ast.unparse(node)} is not allowed there")


def _evaluate(expression: Expression, covariates: Mapping[Any, Value]) -> Any:
    """A `Value`, or a constant."""
    function, *arguments = expression
    if function in ("column", "constant"):
        return covariates[arguments[0]] if function == "column" else arguments[0]
    values = [_evaluate(argument, covariates) for argument in arguments]
    if not any(isinstance(value, dict | str) for value in values):
        with np.errstate(all="ignore"):
            return np.asarray((_FUNCTIONS | _OPERATORS)[function](*values), dtype=float)
    factor, level = values[0], values[-1]
    if function not in ("Eq", "NotEq") or not isinstance(factor, dict) or not isinstance(level, str | float):
        raise CoxbenchError(
            f"The formula calculates with text, in {some(columns_of([(Variable('', expression),)]))}. "
            "A factor can only be compared with a level, as in I(stage == 'IV')."
        )
    shares = [share for name, share in factor.items() if plain(name) == plain(as_text(level))]
    if not shares:
        raise CoxbenchError(
            f"The formula names the level {as_text(level)!r}, which no patient has. {suggest(level, factor)}"
        )
    return shares[0] if function == "Eq" else 1 - shares[0]
