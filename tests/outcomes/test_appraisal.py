"""The statistics on a model's page, against R's survival."""

import numpy as np
import pytest
from scipy.special import expit

import coxbench
from coxbench.data.outcome import follow_up
from coxbench.final import appraisal


@pytest.fixture
def in_r(reference):
    return reference("outcomes")["appraisal"]


@pytest.fixture
def chance(table):
    return expit(0.8 * table["x1"] - 0.3 * table["x3"] - 0.5).to_numpy()


def outcome(table, **fields):
    return coxbench.make_outcome(table["cause"] == 1, table["time"], **fields)


def test_risk_groups(table, in_r):
    y, group = outcome(table, stratum=table["site"]), np.searchsorted([-0.4, 0.4], table["x1"])
    groups = {str(number): group == number for number in range(3)}
    ratios = appraisal.group_ratios(y, groups, "efron")[["hazard_ratio", "lower", "upper"]]
    np.testing.assert_allclose(ratios[1:], in_r["ratios"], rtol=1e-6)
    assert appraisal.log_rank(y, list(groups.values()))[:2] == pytest.approx([in_r["log_rank"], 2])


def test_smooth_calibration(table, chance, in_r):
    for name, fields in (("calibration", {}), ("competing_calibration", {"competing": table["cause"] == 2})):
        curve = appraisal.calibration_curve(outcome(table, **fields), chance, 7.5)
        np.testing.assert_allclose(curve["observed"], in_r[name], atol=1e-6)


def test_observed_over_expected(table, chance, in_r):
    observed, error = in_r["observed"]
    expected = observed / chance.mean() * np.exp(np.array([0, -1, 1]) * 1.959964 * error / observed)
    np.testing.assert_allclose(appraisal.observed_over_expected(outcome(table), chance, 7.5), expected, atol=1e-6)


def test_net_benefit(table, chance, in_r):
    found = appraisal.net_benefits(outcome(table, competing=table["cause"] == 2), {"model": chance}, 7.5)
    np.testing.assert_allclose(found.set_index("threshold").loc[[0.2, 0.4, 0.6], "model"], in_r["net_benefit"])


def test_follow_up_is_the_reverse_kaplan_meier_median(table, in_r):
    found = follow_up(outcome(table, competing=table["cause"] == 2), "years")
    assert found.startswith(f"median {in_r['follow_up']:g} years")
