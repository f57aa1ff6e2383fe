"""Gives each cohort of a run its test of added value: once, however it is split, and from the store if it is there."""

import logging
from collections.abc import Sequence

import pandas as pd

from coxbench.errors import Declined
from coxbench.evidence.added_value import added_value
from coxbench.evidence.findings import AddedValue
from coxbench.study.keys import digest, framework_code
from coxbench.study.plan import Plan
from coxbench.study.store.records import CohortRecord

log = logging.getLogger("coxbench")

_CODE = ("evidence", "models/preparation.py", "data/gene_sets", "data/schema.py")


def attach_tests(plans: Sequence[Plan], stored: Sequence[CohortRecord]) -> None:
    """The seed is not the study's, so that a sweep over seeds cannot fish for a p-value."""
    known = sorted(stored, key=lambda record: len(record.tested_with))
    for plan in plans:
        record, ties = plan.record, plan.record.design["ties"]
        key = digest([record.digest, ties, framework_code(*_CODE)])
        if earlier := next((other for other in reversed(known) if other.tested_with[:1] == [key]), None):
            record.added_value, record.tested_with = earlier.added_value, earlier.tested_with
        sets = {one.gene_sets.digest(): one.gene_sets for one in plan.estimators.values() if one.traits.pathways}
        if plan.is_tested and not {key, *sets} <= set(record.tested_with):
            try:
                found = added_value(plan.cohort, ties=ties, gene_sets=list(sets.values())).to_dict()
            except Declined as reason:
                log.warning("%s: %s", record.name, reason)
                continue
            if record.added_value:  # the sets of earlier runs stay
                new, old = (pd.DataFrame(one["gene_sets"]) for one in (found, record.added_value))
                found["gene_sets"] = pd.concat([new, old[~old["collection"].isin(new["collection"])]]).to_dict("list")
            record.added_value, record.tested_with = found, list(dict.fromkeys([key, *record.tested_with, *sets]))
            known.append(record)
        if record.added_value:
            plan.add_curved_baselines(AddedValue.from_dict(record.added_value).curved)
