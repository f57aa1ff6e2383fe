from dataclasses import replace

import numpy as np
import pytest

import coxbench
from coxbench.study.plan import Protocol, make_plan


def held_out(cohort, split=0, **protocol):
    plan = make_plan(cohort, Protocol(metrics=[], **protocol))
    train, test = plan.design.rows(plan.cohort, split)
    assert sorted([*train, *test]) == list(range(len(cohort.y)))
    return list(plan.cohort.X.index[test])


def grouped(cohort, groups):
    return replace(cohort, y=coxbench.make_outcome(cohort.y["event"], cohort.y["time"], group=groups))


def test_a_split_ignores_row_order_genes_times_and_the_number_of_splits(simulate):
    cohort = simulate()
    order = np.random.default_rng(0).permutation(120)
    y = coxbench.make_outcome(cohort.y["event"], cohort.y["time"] * 2 + 1)
    other = replace(cohort, X=cohort.X.iloc[order, :10], y=y[order])
    assert held_out(cohort, 3, splits=4) == held_out(other, 3, splits=100)
    assert held_out(cohort, 3) != held_out(cohort, 2)
    assert held_out(cohort, 3) != held_out(cohort, 3, seed=1)


@pytest.mark.parametrize(("train_size", "tested"), [(None, 40), (100, 20), (0.5, 60)])
def test_test_sets_have_the_size_asked_for_and_their_share_of_events(simulate, train_size, tested):
    cohort = simulate()
    for split in range(20):
        rows = cohort.X.index.isin(held_out(cohort, split, train_size=train_size))
        assert rows.sum() == tested
        assert abs(cohort.y["event"][rows].sum() - cohort.y["event"].mean() * tested) <= 0.5


@pytest.mark.parametrize("groups", [np.arange(120) // 3, np.arange(120) % 2, np.arange(120) > 110])
def test_groups_stay_on_one_side(simulate, groups):
    cohort = grouped(simulate(), groups)
    for split in range(make_plan(cohort, Protocol(splits=10, metrics=[])).splits):
        rows = cohort.X.index.isin(held_out(cohort, split))
        assert 0 < rows.sum() < 120
        assert not set(groups[rows]) & set(groups[~rows])


def test_each_group_is_left_out_once(simulate):
    cohort = grouped(simulate(), np.arange(120) % 3)
    assert make_plan(cohort, Protocol(splits="by_group")).splits == 3
    for split in range(3):
        assert held_out(cohort, split, splits="by_group") == list(cohort.X.index[split::3])


def test_the_data_can_prescribe_the_one_split(simulate):
    cohort = replace(simulate(), test_ids=[f"P{row:04}" for row in range(30)])
    assert make_plan(cohort, Protocol(splits=50)).splits == 1
    assert held_out(cohort) == cohort.test_ids


@pytest.mark.parametrize(
    ("protocol", "message"),
    [
        ({"splits": 0}, "splits must be"),
        ({"splits": 10**9}, "splits must be"),
        ({"splits": "by_group"}, "dataset.group"),
        ({"seed": -1}, "seed must be"),
        ({"train_size": 120}, "does not suit 120 patients"),
        ({"train_size": "most"}, "does not suit 120 patients"),
    ],
)
def test_impossible_designs_are_refused(simulate, protocol, message):
    with pytest.raises(coxbench.CoxbenchError, match=message):
        make_plan(simulate(), Protocol(**protocol))
