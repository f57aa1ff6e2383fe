import numpy as np
import pandas as pd
import pytest
from scipy import stats

import coxbench
from coxbench.comparison.statistics import corrected_test, holm
from coxbench.report.sections.choices import overlap


def results(changes, *, primary="ridge", dataset="cohort", seed=0, p=0.01):
    """A table as run_study's, in which each combined model is the clinical one plus its changes."""
    clinical = np.random.default_rng(seed).normal(-10, 5, len(next(iter(changes.values()))))

    def rows(label, deviance):
        combined = label != "clinical"
        about = {"covariates": "combined" if combined else "clinical", "baseline": "clinical" * combined}
        names = {"dataset": dataset, "method": label, "label": label, "primary": label == primary}
        numbers = {
            "split": range(len(deviance)),
            "deviance": deviance,
            "n_train": 100,
            "n_test": 50,
            "added_value_p": p,
        }
        return pd.DataFrame(names | about | numbers)

    return pd.concat([rows("clinical", clinical), *(rows(name, clinical + change) for name, change in changes.items())])


def changes(mean, splits=50):
    """With a standard deviation of exactly 1, so that at 50 splits t = mean / 0.721."""
    return mean + stats.zscore(np.arange(splits), ddof=1)


def test_the_corrected_test_agrees_with_algebra_done_by_hand():
    # Mean -2 and s² = 4, so the variance is (1/3 + 1/2)·4. With 2 degrees of freedom F(t) = 1/2 + t/(2√(2 + t²)).
    found, t = corrected_test([-4, -2, 0, np.nan], 0.5), -2 / (10 / 3) ** 0.5
    assert (found.splits, found.won, found.tied, found.mean) == (3, 2, 1, -2)
    assert found.p == pytest.approx(0.5 + t / (2 * (2 + t * t) ** 0.5))
    assert found.high == pytest.approx(-2 + 2.919986 * (10 / 3) ** 0.5)


def test_without_overlap_it_is_students_test():
    values = np.random.default_rng(0).normal(-0.3, 1, 20)
    found, student = corrected_test(values, 0), stats.ttest_1samp(values, 0, alternative="less")
    assert (found.p, found.high) == pytest.approx((student.pvalue, student.confidence_interval(0.95).high))


def test_holm_steps_down_and_skips_what_was_not_tested():
    np.testing.assert_allclose(holm([0.04, np.nan, 0.01, 0.03, 0.6]), [0.09, np.nan, 0.04, 0.09, 0.6])


@pytest.mark.parametrize(
    ("p", "change", "verdict", "use", "words"),
    [
        (0.01, changes(-0.5), "genes add", "ridge", "deviance -0.5 (-1.7 to +0.7)"),
        (0.01, changes(0.5), "information, no gain", "clinical", "carry information"),
        (0.01, changes(3), "information, no gain", "clinical", "Use: clinical, without the genes."),
        (0.01, np.full(50, -1e-9), "information, no gain", "clinical", "no genes were chosen"),
        (0.01, np.full(5, np.nan), "information, gain not measured", None, "not measured"),
        (0.01, np.array([-20.0]), "genes add", "ridge", "at least two splits"),
        (0.01, np.append(changes(-3), np.nan), "genes add", "ridge", "1 split without a result"),
        (0.05, changes(-0.5), "cannot tell", "clinical", "at best deviance -1.7"),
        (0.3, changes(0.2, splits=5), "cannot tell", "clinical", "Few splits"),
        (np.nan, changes(-3), "not tested", "ridge", "lacks the test"),
    ],
)
def test_the_answer_says_what_the_data_allow(p, change, verdict, use, words):
    answer = coxbench.compare(results({"ridge": change}, p=p)).answers["cohort"]
    assert (answer.verdict, answer.use) == (verdict, use)
    assert words in (said := " ".join([str(answer), *answer.details]))
    assert "nan" not in said
    assert len(lines := str(answer).splitlines()) == 3 and max(map(len, lines)) <= 90


def test_doing_worse_is_said_of_the_method():
    genes = coxbench.compare(results({"ridge": changes(-1), "pls": changes(3)})).genes
    assert genes["verdict"].tolist() == ["genes add", "method does worse"]


def test_the_gain_is_given_in_each_metric_at_five_years():
    table = results({"ridge": changes(-1)})
    has_genes = table["label"] == "ridge"
    table = table.assign(
        cindex=0.6 + 0.05 * has_genes,
        brier_at_1=0.1,
        brier_at_5=0.2 - 0.01 * has_genes,
        brier_at_9=0.3,
        brier_at_10=0.3,
    )
    gains = coxbench.compare(table).gains.set_index("metric")
    assert gains["mean"].to_dict() == pytest.approx({"deviance": -1, "cindex": 0.05, "brier_at_5": -0.01})
    assert gains.at["deviance", "high"] == pytest.approx(-1 + stats.t.ppf(0.95, 49) * (1 / 50 + 1 / 2) ** 0.5)


def test_differences_that_are_all_zero_give_a_p_of_one():
    assert coxbench.compare(results({"ridge": np.zeros(9)})).genes["p"].tolist() == [1]


def test_only_the_primary_comparison_escapes_correction():
    models = dict.fromkeys(["lasso", "pcr", "pls", "ridge"], changes(-1.4))
    genes = coxbench.compare(results(models)).genes.set_index("label")
    assert genes["p_adjusted"].to_dict() == pytest.approx(dict(genes["p"] * np.where(genes["primary"], 1, 3)))
    assert "the best of 4" in str(coxbench.compare(results(models, primary=None)))


def test_the_verdict_stays_with_the_primary_model_when_another_does_better():
    answer = coxbench.compare(results({"ridge": changes(0.5), "lasso": changes(-4)})).answers["cohort"]
    assert (answer.label, answer.verdict, answer.use) == ("ridge", "information, no gain", "lasso")


def test_rows_are_paired_by_split_and_not_by_position():
    table = results({"ridge": changes(-1), "lasso": changes(2)})
    shuffled = coxbench.compare(table.sample(frac=1, random_state=0), reference="lasso")
    pd.testing.assert_frame_equal(shuffled.genes, coxbench.compare(table).genes)
    assert shuffled.differences.set_index("label")["mean"].to_dict() == pytest.approx({"ridge": -3, "clinical": -2})


def test_cohorts_are_ranked_on_the_models_that_they_share():
    one = results({"ridge": np.full(9, -2), "lasso": np.full(9, -1), "pls": np.full(9, -9)}, dataset="one")
    two = results({"ridge": np.full(9, -1), "lasso": np.full(9, 1)}, dataset="two")
    ranks = coxbench.compare(pd.concat([one, two])).ranks
    assert ranks["mean rank"].to_dict() == {"ridge": 1, "lasso": 2.5, "clinical": 2.5}


def test_what_cannot_be_compared_is_refused(tmp_path):
    table = results({"ridge": changes(-1)})
    with pytest.raises(coxbench.CoxbenchError, match="two different results"):
        coxbench.compare(pd.concat([table, results({"lasso": changes(-1)}, seed=1)]))
    with pytest.raises(coxbench.CoxbenchError, match="no column n_test"):
        coxbench.compare(table.drop(columns="n_test"))
    with pytest.raises(coxbench.CoxbenchError, match="Did you mean 'ridge'"):
        coxbench.compare(table, reference="rigde")
    with pytest.raises(coxbench.CoxbenchError, match="no study"):
        coxbench.compare(tmp_path)


def test_a_study_gives_one_comparison_from_its_table_its_folder_and_its_csv(simulate, tmp_path):
    cohort = simulate(200, 20, signal=1.5)
    table = coxbench.run_study(
        cohort, ["clinical", "ridge"], splits=10, primary="ridge", workers=0, output=tmp_path, tracking=False
    )
    comparison = coxbench.compare(table)
    assert comparison.answers["simulated"].verdict == "genes add"
    for source in (tmp_path, pd.read_csv(tmp_path / "results.csv")):
        assert str(coxbench.compare(source)) == str(comparison)


def test_overlap_is_the_mean_jaccard_index():
    assert overlap([["a", "b"], ["b", "c"], [], []]) == pytest.approx((1 / 3) / 5)


def test_a_model_that_beats_only_its_own_poor_baseline_is_not_advised():
    table = results({"forest": changes(5), "bare": changes(9)}, primary="forest")
    table.loc[table["label"] == "forest", "baseline"] = "bare"
    table.loc[table["label"] == "bare", ["covariates", "baseline"]] = ["clinical", ""]
    answer = coxbench.compare(table).answers["cohort"]
    assert (answer.verdict, answer.use) == ("genes add", "clinical")
