"""Turns each source of prior knowledge into weights for a cohort's own columns."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from coxbench.cox.algebra import Floats
from coxbench.data.cohort import Cohort, load_cohorts
from coxbench.data.gene_sets.weights import match_weights, read_weights
from coxbench.data.pooling.common_genes import common_keys
from coxbench.data.pooling.concat import patients_in_both
from coxbench.data.provenance import LISTINGS, file_named
from coxbench.errors import CoxbenchError, some
from coxbench.final.checks.overlap import Fingerprint
from coxbench.final.final_model import FinalModel, linear_part
from coxbench.final.storage import load_model
from coxbench.models.method import Method
from coxbench.models.training import Training
from coxbench.registry import entries

log = logging.getLogger("coxbench")

_TABLE_SPREAD = 0.3  # the log hazard ratio for one standard deviation that a table's score is taken to claim


@dataclass(frozen=True, eq=False)
class Loan:
    """One source's log hazard ratio for a standard deviation of each column. A table's has no scale of its own.

    patients: what recognises those behind it, by the name of their cohort, where anything does.
    """

    name: str
    weights: pd.Series
    patients: dict[str, Fingerprint | None]
    is_table: bool = False

    def digest(self) -> str:
        return hashlib.sha256(repr([self.name, self.is_table, self.weights.round(9).to_dict()]).encode()).hexdigest()

    def on(self, training: Training) -> Floats:
        """As weights of the training set's genes."""
        values = training.genes.values
        deviations = np.sqrt(np.einsum("ij,ij->i", values, values) / values.shape[1])
        weights = self.weights.reindex(training.gene_names, fill_value=0).to_numpy() / np.where(
            deviations, deviations, np.inf
        )
        return weights * (_TABLE_SPREAD / ((weights @ values).std() or 1) if self.is_table else 1)


def loans_from(sources: Any, cohort: Cohort, method: Method) -> tuple[Loan, ...]:
    """`method` is fitted to each source that is a cohort, on the genes that it shares with this one."""
    loans, seen = [], Counter[str]()
    for name, source in _opened(sources):
        if isinstance(source, Cohort):
            own = Fingerprint.learn(source.X[source.genes], [], source.y).in_unit(source.time_unit, cohort.time_unit)
            loan = Loan(name, _of_cohort(source, cohort, method), {name: own})
        elif isinstance(source, FinalModel):
            known = source.fingerprint and source.fingerprint.in_unit(source.origin.time_unit, cohort.time_unit)
            patients = {source.origin.cohort: known and replace(known, lenders={})} | (known.lenders if known else {})
            _refuse_known(patients, source.origin.cohort, cohort)
            loan = Loan(name, _of_model(source, cohort), patients)
        else:
            loan = Loan(name, match_weights(read_weights(source), cohort.schema).by_column, {name: None}, is_table=True)
        seen[name] += 1
        loans.append(replace(loan, name=name + f" #{seen[name]}" * (seen[name] > 1)))
    return tuple(loans)


def _opened(sources: Any) -> Iterator[tuple[str, Any]]:
    for source in sources if isinstance(sources, list | tuple) else [sources]:
        path = file_named(source) or ""
        if path.endswith(LISTINGS) or (not path and isinstance(source, str) and source in entries("dataset")):
            yield from _opened(load_cohorts(path or [source]))
        elif path:
            yield Path(path).name.partition(".")[0], load_model(path) if path.endswith(".json") else path
        elif isinstance(source, Cohort | FinalModel):
            yield source.name if isinstance(source, Cohort) else source.origin.cohort, source
        elif isinstance(source, pd.Series | Mapping):
            yield str(getattr(source, "name", None) or "table"), source
        else:
            raise CoxbenchError(
                f"Cannot borrow from {str(source)[:80]!r}, which is no file. Give cohorts, a YAML file that lists "
                "them, a saved model, or a table of gene scores."
            )


def _of_cohort(source: Cohort, cohort: Cohort, method: Method) -> pd.Series:
    if len(pairs := patients_in_both(cohort, source)):
        same = (f"{source.X.index[theirs]} = {cohort.X.index[ours]}" for ours, theirs in pairs)
        raise CoxbenchError(
            f"Cannot borrow from {source.name}: {len(pairs):,} of its patients are in this cohort too "
            f"({some(same)}), so their outcomes would leak. Take them out of its clinical table."
        )
    ours, theirs = common_keys([cohort.schema, source.schema])
    if ours.empty:
        raise CoxbenchError(
            f"Cannot borrow from {source.name}, whose genes ({some(source.genes, 3)}) match none of this cohort's "
            f"({some(cohort.genes, 3)}). Give probes a gene_map."
        )
    X = source.X[[*source.clinical, *theirs.index]]
    fitted = clone(method).set_params(schema=source.schema).fit(X, source.y).model_
    by_key = pd.Series(linear_part(fitted).beta, fitted.scaling.names).groupby(theirs).sum()
    return (ours.map(by_key) / ours.map(ours.value_counts())).fillna(0).astype(float)


def _refuse_known(patients: Mapping[str, Fingerprint | None], model: str, cohort: Cohort) -> None:
    for name, known in patients.items():
        seen = known.expression.recognises(cohort.X) if known else None
        if (seen is not None and seen.any()) or (known and known.shared_event_times(cohort.y)):
            raise CoxbenchError(
                f"Cannot borrow from the model of {model}, which learned from patients of this cohort, in {name}."
            )
        if seen is None:
            log.warning("Could not check that %s, behind the model of %s, has other patients. Make sure.", name, model)


def _of_model(model: FinalModel, cohort: Cohort) -> pd.Series:
    scaling, genes = model.risk_model.scaling, model.recipe.get("genes", {})
    if not len(scaling.names):
        raise CoxbenchError(f"Cannot borrow from the model of {model.origin.cohort}, which has no genes.")
    weights = linear_part(model.risk_model).beta
    if (scaling.scale == 1).all():  # it was fitted with standardize=false
        weights = weights * model.deviations[scaling.columns].to_numpy()[scaling.probes.cumsum() - 1]
    names = [name if name in cohort.genes else genes.get(name, name) for name in scaling.names.tolist()]
    return match_weights(read_weights(pd.Series(weights, names)), cohort.schema).by_column
