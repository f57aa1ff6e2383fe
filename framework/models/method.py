"""The estimator that every method is: it lets the method learn on prepared data, and predicts."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from coxbench.cox.algebra import Floats
from coxbench.cox.baseline import Baseline
from coxbench.cox.cores import one_core
from coxbench.data.cohort import Cohort
from coxbench.data.outcome import Outcome, of_competing, risk_sets_of, special_fields, strata_of
from coxbench.data.schema import Schema
from coxbench.errors import CoxbenchError, suggest
from coxbench.metrics import score
from coxbench.models.clinical.encoding import ClinicalEncoding
from coxbench.models.fitted import Learned, Linear, RiskModel, coefficients
from coxbench.models.inputs import Preparer
from coxbench.models.parameters import changed_parameters, check_switches, parameters
from coxbench.models.preparation import as_table
from coxbench.models.training import Training

_FEWEST_COMPETING = 10


@parameters
class Method(Preparer):
    """A Cox model on clinical covariates and genes. Subclasses implement `learn`.

    Parameters
    ----------
    schema : Schema, optional
        The columns' roles, as `cohort.schema` has them.
    clinical : list of str, optional
        The columns of `X` that are covariates; all others are genes. `cohort.clinical` brings its schema along.
    covariates : {"genomic", "combined", "clinical"}, optional
        By default `combined` if there are clinical columns.
    curved : list of str, optional
        Numeric covariates to enter as natural splines, with four knots at the training patients' quantiles.
    blocks : list of str, optional
        The omics blocks to use, by default all. The genes of no further block are "expression".
    clip : float, default: 0.025
        Winsorise each gene at this quantile of the training patients, and at 1 − clip. 0 turns it off.
    standardize : bool, default: True
        Scale genes to unit standard deviation. They are always centred.
    ties : {"breslow", "efron"}
    cv : int, splitter or list, default: 10
        The number of tuning folds, one of scikit-learn's splitters, or (training, held-out) row positions.
    random_state : int, default: 0
        Seeds the folds, and whatever else is random.

    Attributes
    ----------
    coef_ : pandas.Series or None
        The log hazard ratio for one unit of each covariate and clipped gene. None if the model is not linear.
    complexity_ : dict
        The values used. Each is an attribute too, such as `penalty_`.
    separation_ : bool
        Whether a coefficient diverged, so that a weak prior was used.
    cv_results_, trials_, pathways_ : pandas.DataFrame
        The candidates that were tried, Optuna's trials and the ranked gene sets, where there are any.
    n_features_in_, feature_names_in_
        The columns seen in `fit`. Names are kept if they are all text.
    """

    cv: Any = 10
    random_state: int | np.random.RandomState | None = 0

    def learn(self, training: Training) -> Learned:
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        """Prepare the data, tune and fit.

        Parameters
        ----------
        X : pandas.DataFrame or array, shape = (n_patients, n_columns)
        y : structured array, shape = (n_patients,)
            The event and the time; see `make_outcome`.

        Returns
        -------
        self
        """
        columns = as_table(X).columns
        for stale in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, stale)
        with one_core():
            encoding, scaling, training = self.prepare(X, y)
            learned = self.learn(training)
            predictor, eta = learned.predictor, learned.held_out_risk
            eta = predictor(training.z, training.genes.values) if eta is None else eta
        if not np.isfinite(eta).all():
            raise CoxbenchError(f"{type(self).__name__} gave risk scores that are NaN or infinite.")
        self.coef_: pd.Series | None = None
        if isinstance(predictor, Linear):
            self.coef_, used = coefficients(predictor, encoding, scaling), predictor.beta != 0
            if learned.loadings is not None:
                used |= learned.loadings.any(axis=0)
                self.loadings_ = learned.loadings[:, used]
            scaling, predictor = scaling.keep(used), Linear(predictor.gamma, predictor.beta[used])
        baseline = Baseline.estimate(training.whole.sets, eta, strata_of(training.y))
        self.model_ = RiskModel(encoding, scaling, predictor, baseline)
        if "competing" in special_fields(training.y):
            self.model_ = replace(self.model_, competing=self._model_of(X, of_competing(training.y)))
        self.complexity_, self.separation_ = learned.complexity, learned.separation
        self.columns_, self.n_features_in_ = columns, len(columns)
        if learned.cv_results is not None:
            self.cv_results_ = learned.cv_results
        if learned.trials is not None:
            self.trials_ = learned.trials
        if learned.pathways is not None:
            self.pathways_ = learned.pathways
        for name, value in {**learned.complexity, **learned.details}.items():
            setattr(self, f"{name}_", value)
        return self

    def _model_of(self, X: Any, y: Outcome) -> RiskModel:
        """For the competing events: this method again or, if they are few, one hazard for everyone."""
        if y["event"].sum() >= _FEWEST_COMPETING:
            return cast(RiskModel, clone(self).set_params(**dict.fromkeys(self.traits.of_genes)).fit(X, y).model_)
        baseline = Baseline.estimate(risk_sets_of(y, self.on_genes.ties), np.zeros(len(y)), strata_of(y))
        no_genes = self.model_.scaling.keep(np.zeros(len(self.model_.scaling.names), bool))
        return RiskModel(ClinicalEncoding.learn(as_table(X), {})[0], no_genes, Linear(*np.zeros((2, 0))), baseline)

    def given_score(self, cohort: Cohort) -> Floats | None:
        """Each patient's score, if the method takes that as given. A study then tests it in place of all genes."""
        return None

    @property
    def lenders(self) -> dict[str, Any]:
        """By name, the fingerprint of each outside source that it learns from, or None for one that has none."""
        return {}

    def bound_to(self, cohort: Cohort) -> Self:
        """With the files that its settings name read, so that they count by content and reach a study's workers."""
        return self

    def match(self, schema: Schema) -> str:
        """A line on how its settings match a cohort's columns, if one is worth showing. Raises where they do not."""
        if not len(self.features(schema)):
            raise CoxbenchError("The cohort has no genes. Give dataset.expression, or choose method=clinical.")
        return ""

    def check_settings(self) -> None:
        """For a study, in which a mistyped setting would otherwise fail every split and stay in the results."""
        self._check_preparation()
        check_switches(self)
        if isinstance(self.cv, str | int | float) and not (isinstance(self.cv, int) and self.cv > 1):
            raise CoxbenchError(f"cv must be a number of folds, 2 or more, not {self.cv!r}.")

    def settings(self) -> dict[str, Any]:
        """The parameters that differ from their defaults, apart from the columns' roles."""
        changed = changed_parameters(self)
        return {name: value for name, value in changed.items() if name not in ("schema", "clinical", "covariates")}

    @property
    def core(self) -> Any:
        """The estimator as its author wrote it, inside any wrapper."""
        return self

    @property
    def on_genes(self) -> Method:
        """Itself without a pathway step."""
        return self

    @property
    def uses_optuna(self) -> bool:
        return False

    @property
    def seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def seeded(self, seed: int, folds: Callable[[int], Any] | None = None) -> Self:
        """Give it a study's seed and folds, unless the user has fixed their own."""
        if folds and isinstance(self.cv, Integral) and self.traits.uses_genes and not self.traits.own_folds:
            self.set_params(cv=folds(int(self.cv)))
        return self.set_params(random_state=seed) if self.random_state in (None, 0) else self

    def set_params(self, **params: Any) -> Self:
        known = self.get_params()
        for name in params:
            if name not in known:
                raise CoxbenchError(f"{type(self).__name__} has no parameter {name!r}. {suggest(name, known)}")
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required, tags.input_tags.allow_nan = True, True
        return tags

    @property
    def feature_names_in_(self) -> np.ndarray:
        if self.columns_.inferred_type != "string":
            raise AttributeError("The columns' names are not all text.")
        return self.columns_.to_numpy(dtype=object)

    @property
    def baseline_(self) -> Baseline:
        return self.model_.baseline

    @property
    def selected_(self) -> list[Any]:
        """The genes that the model uses."""
        return list(self.model_.scaling.names.tolist())

    def predict(self, X: Any) -> Floats:
        """The log hazard ratio against the average training patient.

        Parameters
        ----------
        X : pandas.DataFrame or array, shape = (n_patients, n_columns)
            Columns are matched by name, and an array's by position.

        Returns
        -------
        risk : array, shape = (n_patients,)
        """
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
        return np.unique(np.concatenate([model.baseline.times for model in self.model_.causes]))

    def predict_survival_function(self, X: Any, return_array: bool = False, strata: ArrayLike | None = None) -> Any:
        """S(t | x) = exp(−H₀(t)·exp(risk)), with Breslow's baseline hazard H₀. A competing event ends it too.

        Parameters
        ----------
        X : pandas.DataFrame or array, shape = (n_patients, n_columns)
        return_array : bool, default: False
        strata : array-like, shape = (n_patients,), optional
            Needed if the model is stratified.

        Returns
        -------
        survival : array
            A scikit-survival `StepFunction` for each patient, or else their values at `unique_times_`.
        """
        table, times = self._table_of(X), self.unique_times_
        curves = self.model_.forecast(table, strata).survival(times)
        if return_array:
            return curves
        from coxbench.models.step_function import SurvivalCurve

        return np.array([SurvivalCurve(times, curve) for curve in curves])

    def predict_cumulative_incidence(self, X: Any, times: ArrayLike, strata: ArrayLike | None = None) -> Floats:
        """The chance of the event by each time, allowing for competing events if `y` had any.

        Parameters
        ----------
        X : pandas.DataFrame or array, shape = (n_patients, n_columns)
        times : array-like, shape = (n_times,)
        strata : array-like, shape = (n_patients,), optional

        Returns
        -------
        incidence : array, shape = (n_patients, n_times)
        """
        table = self._table_of(X)
        return self.model_.forecast(table, strata).incidence(times)

    def score(self, X: Any, y: Any) -> float:
        """Harrell's C."""
        return float(score("cindex", y, self.predict(X)))
