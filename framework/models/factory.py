"""Makes a method of a registered name, or of anyone's estimator."""

from typing import Any

from sklearn.base import clone

from coxbench import registry
from coxbench.errors import CoxbenchError
from coxbench.models.foreign.adapter import Adapter
from coxbench.models.method import Method


def as_method(estimator: Any) -> Method:
    """Give any scikit-learn-style survival estimator the interface and the shared parameters of a method.

    Parameters
    ----------
    estimator : object with fit, predict and get_params
        A larger prediction must mean more risk.

    Returns
    -------
    method : Method
        It prepares the data, tunes the estimator and calibrates its scores. A method is returned as it is.
    """
    if isinstance(estimator, Method):
        return estimator
    if isinstance(estimator, type) or not all(hasattr(estimator, name) for name in ("fit", "predict", "get_params")):
        raise CoxbenchError(
            "A method is an object with fit, predict and, from sklearn.base.BaseEstimator, get_params. "
            f"{estimator!r} is not."
        )
    return Adapter(estimator)


def make_method(name: str, /, **params: Any) -> Method:
    """Build a registered method: `make_method("ridge", schema=cohort.schema)`.

    Parameters
    ----------
    name : str
        As `coxbench list` shows it.
    **params
        The method's own, and those that all methods share.

    Returns
    -------
    method : Method
        An unfitted scikit-learn estimator.
    """
    entry = registry.entry("method", name)
    thing = entry.load()
    try:
        method = as_method(clone(thing() if isinstance(thing, type) or not hasattr(thing, "fit") else thing))
        known = method.get_params()
    except Exception as error:
        raise CoxbenchError(f"The {entry} cannot be built with its defaults. {error}") from error
    entry.check_parameters(params, known)
    return method.set_params(**params)
