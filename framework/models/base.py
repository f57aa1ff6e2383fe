"""The estimator that every method is: it lets the method learn on prepared data, and predicts."""

from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from coxbench import registry
from coxbench.cox.algebra import Floats
from coxbench.cox.baseline import Baseline
from coxbench.data.outcome import strata_of
from coxbench.errors import CoxbenchError
from coxbench.models.estimator import CohortEstimator, one_blas_thread, parameters
from coxbench.models.folds import IndexPair
from coxbench.models.model import Learned, Linear, RiskModel, coefficients
from coxbench.models.preparation import as_table
from coxbench.models.training import Training


@parameters
class Method(CohortEstimator):
    """A survival model on clinical covariates and genes. Subclasses implement `learn`.

    cv: the number of tuning folds, or (training, held-out) row positions.
    """

    cv: int | Iterable[IndexPair] = 10

    shrinks_clinical: ClassVar[bool] = False  # if so, its gene-free baseline is itself, not `clinical`
    own_folds: ClassVar[bool] = False  # if so, a study does not hand it the folds that the others share

    def learn(self, training: Training) -> Learned:
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        """Fit on `X` (patients × columns) and `y` (a structured array of event and time)."""
        table = as_table(X)
        for stale in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, stale)
        with one_blas_thread():
            encoding, scaling, training = self.prepare(X, y)
            learned = self.learn(training)
            predictor, outcome = learned.predictor, training.y
            # A flexible model's scores on its own training patients are too spread out for a baseline hazard.
            eta: Any = learned.details.get("out_of_fold_risk")
            if eta is None:
                eta = predictor(training.z, training.genes.values)
        if not np.isfinite(eta).all():
            raise CoxbenchError(f"{type(self).__name__} gave risk scores that are NaN or infinite.")
        self.coef_: pd.Series | None = None
        if isinstance(predictor, Linear):
            self.coef_, used = coefficients(predictor, encoding, scaling), predictor.beta != 0
            if learned.loadings is not None:
                used |= learned.loadings.any(axis=0)
                self.loadings_ = learned.loadings[:, used]
            scaling, predictor = scaling.keep(used), Linear(predictor.gamma, predictor.beta[used])
        baseline = Baseline.estimate(outcome["time"], outcome["event"], eta, strata_of(outcome), training.ties)
        self.model_ = RiskModel(encoding, scaling, predictor, baseline)
        self.complexity_, self.separation_ = learned.complexity, learned.separation
        self.columns_, self.n_features_in_ = table.columns, table.shape[1]
        for name, value in {**learned.complexity, **learned.details}.items():
            setattr(self, f"{name}_", value)
        return self

    @property
    def baseline_(self) -> Baseline:
        return self.model_.baseline

    @property
    def selected_(self) -> list[Any]:
        """The genes that the model uses."""
        return list(self.model_.scaling.names.tolist())

    def predict(self, X: Any) -> Floats:
        """The linear predictor: larger is riskier. Columns are matched by name, an array's by position."""
        table = self._table_of(X)
        return self.model_.risk(table)

    @available_if(lambda self: hasattr(self, "loadings_"))
    def component_scores(self, X: Any) -> Floats:
        """Patients × the leading components of the selected genes."""
        return (self.loadings_ @ self.model_.scaling.apply(self._table_of(X))).T

    def _table_of(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        if isinstance(X, pd.DataFrame):
            return as_table(X)
        table = as_table(X)
        if table.shape[1] != self.n_features_in_:
            raise CoxbenchError(f"X has {table.shape[1]} columns, and the model was fitted on {self.n_features_in_}.")
        return table.set_axis(self.columns_, axis=1)

    @property
    def unique_times_(self) -> Floats:
        return self.baseline_.times

    def predict_survival_function(self, X: Any, return_array: bool = False, strata: ArrayLike | None = None) -> Any:
        """A scikit-survival `StepFunction` for each patient, or patients × `unique_times_`."""
        risk, times = self.predict(X), self.unique_times_
        curves = self.baseline_.survival(risk, times, strata)
        if return_array:
            return curves
        from coxbench.models.curves import SurvivalCurve

        return np.array([SurvivalCurve(times, curve) for curve in curves])

    def score(self, X: Any, y: Any) -> float:
        """Harrell's C."""
        from coxbench.metrics import score

        return float(score("cindex", y, self.predict(X)))


def as_method(estimator: Any) -> Method:
    """Any scikit-learn-style survival estimator, with the interface and the shared parameters of a method."""
    from coxbench.models.adapter import Adapter  # late, since it is a subclass of `Method`

    if isinstance(estimator, Method):
        return estimator
    if isinstance(estimator, type) or not all(hasattr(estimator, name) for name in ("fit", "predict", "get_params")):
        raise CoxbenchError(
            "A method is an object with fit, predict and, from sklearn.base.BaseEstimator, get_params. "
            f"{estimator!r} is not."
        )
    return Adapter(estimator)


def make_method(name: str, /, **params: Any) -> Method:
    """A registered method as an unfitted estimator: `make_method("ridge", clinical=cohort.clinical)`."""
    entry = registry.entry("method", name)
    thing = entry.load()
    try:
        method = as_method(clone(thing() if isinstance(thing, type) or not hasattr(thing, "fit") else thing))
        known = method.get_params()
    except Exception as error:
        raise CoxbenchError(f"The {entry} cannot be built with its defaults. {error}") from error
    entry.check_parameters(params, known)
    return method.set_params(**params)
