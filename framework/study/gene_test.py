"""Gives each cohort of a run its test of added value: once, however it is split, and from the store if it is there."""

import logging
from collections.abc import Sequence
from contextlib import suppress

import pandas as pd

from coxbench.data.cohort import Cohort
from coxbench.errors import Declined
from coxbench.evidence.added_value import added_value
from coxbench.evidence.findings import AddedValue
from coxbench.study.keys import digest, framework_code
from coxbench.study.plan import Plan
from coxbench.study.store.records import CohortRecord

log = logging.getLogger("coxbench")

_CODE = ("evidence", "models/preparation.py", "models/clinical", "data/formula.py", "data/gene_sets", "data/schema.py")


def attach_tests(plans: Sequence[Plan], stored: Sequence[CohortRecord], force: bool = False) -> None:
    """The seed is not the study's, so that a sweep over seeds cannot fish for a p-value."""
    known = [] if force and all(plan.is_tested for plan in plans) else sorted(stored, key=lambda r: len(r.tested_with))
    for plan in plans:
        record, ties = plan.record, plan.record.design["ties"]
        key = digest([record.digest, ties, framework_code(*_CODE)])
        if earlier := next((other for other in reversed(known) if other.tested_with[:1] == [key]), None):
            record.added_value, record.tested_with = earlier.added_value, earlier.tested_with
        used = (one.gene_sets for one in plan.estimators.values() if one.traits.pathways)
        sets = {f"{collection.source}:{collection.digest()}": collection for collection in used}
        if plan.is_tested and not {key, *sets} <= set(record.tested_with):
            try:
                found = added_value(plan.cohort, ties=ties, gene_sets=list(sets.values())).to_dict()
            except Declined as reason:
                log.warning("%s: %s", record.name, reason)
                continue
            if record.added_value:  # the sets of earlier runs stay
                new, old = (pd.DataFrame(one["gene_sets"]) for one in (found, record.added_value))
                found["gene_sets"] = pd.concat([new, old[~old["collection"].isin(new["collection"])]]).to_dict("list")
            kept = [
                name
                for name in record.tested_with[1:]
                if name.rpartition(":")[0] not in {s.source for s in sets.values()}
            ]
            record.added_value, record.tested_with = found, [key, *kept, *sets]
            if found["note"]:
                log.info("%s, in the test of added value: %s", record.name, found["note"])
            known.append(record)
        if record.added_value:
            plan.add_curved_baselines(AddedValue.from_dict(record.added_value).curved)
            _test_given_scores(plan)


def _test_given_scores(plan: Plan) -> None:
    """A signature is judged by its own score, and not by what the cohort's other genes know."""
    cohort = plan.cohort
    for model in (model for model in plan.models if model.covariates != "clinical"):
        estimator = plan.estimators[model.key]
        if (score := estimator.given_score(cohort)) is not None:
            clinical = [name for name in cohort.clinical if name not in estimator.scores]
            alone = Cohort(
                cohort.X[clinical].assign(**{"given score": score}), cohort.y, clinical, schema=cohort.schema
            )
            with suppress(Declined):
                model.score_p = added_value(alone, ties=plan.record.design["ties"]).p
