from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import t

import coxbench
from coxbench import Cohort, CoxbenchError
from coxbench.cli import main
from coxbench.comparison.statistics import random_effects
from coxbench.data.pooling.concat import standardised_by_study

QUIET = {"workers": 0, "tracking": False, "report": False, "added_value": False, "metrics": []}


def test_ids_probes_and_units_do_not_change_the_pool(study):
    expected = Cohort.concat([study(0), study(1), study(2)])
    first, second, third = study(0), study(1, ids="entrez"), study(2)
    second = replace(second, y=coxbench.make_outcome(second.y["event"], second.y["time"] * 12), time_unit="months")
    probes = {f"{place}_{copy}": gene for place, gene in enumerate(third.genes) for copy in ("at", "s_at")}
    X = third.X[list(probes.values())].set_axis(list(probes), axis=1).assign(Age=third.X["age"], grade="high")
    pool = Cohort.concat(
        [first, second, Cohort(X, third.y, ["Age", "grade"], gene_map=probes, name="study2", time_unit="years")]
    )
    pd.testing.assert_frame_equal(pool.X, expected.X[pool.X.columns])
    np.testing.assert_allclose(pool.y["time"], expected.y["time"])
    assert len(pool.genes) == 300 and set(pool.y["stratum"]) == {"study0", "study1", "study2"}
    assert "Left out the covariate grade: study0, study1 lacks it" in pool.describe()


@pytest.mark.parametrize(
    ("age", "reason"),
    [(lambda age: age * 365, "different units"), (lambda age: np.where(age > 60, "old", "young"), "a factor")],
)
def test_unlike_covariates_are_left_out(age, reason, study):
    other = study(1)
    pool = Cohort.concat([study(0), replace(other, X=other.X.assign(age=age(other.X["age"])))])
    assert not pool.clinical and reason in pool.describe()


def test_what_cannot_be_pooled_is_named(study):
    first, other = study(0), study(1)
    for cohorts, message in (
        ([first], "two or more"),
        ([first, replace(other, time_unit=None)], "time_unit for study1"),
        (
            [first, replace(other, X=other.X.rename(columns=lambda name: name if name == "age" else f"p{name}"))],
            "gene_map",
        ),
        ([first, replace(first, name="again")], "shares 120 of its patients"),
    ):
        with pytest.raises(CoxbenchError, match=message):
            Cohort.concat(cohorts)


def test_a_patient_measured_again_on_another_platform_counts_once(study):
    first, second = study(0), study(1, ids="entrez")
    again = first.X[first.genes].to_numpy()[:5]
    X = second.X.copy()
    X.loc[X.index[:5], second.genes] = (
        again - first.X[first.genes].mean().to_numpy() + X[second.genes].mean().to_numpy()
    )
    X[second.genes] += np.random.default_rng(9).normal(0, 0.6, (120, 300))
    pool = Cohort.concat([first, replace(second, X=X)])
    assert {f"study1:{id}" for id in X.index}.difference(pool.X.index) == {f"study1:P00{row}" for row in range(5)}


def test_real_cohorts_that_share_patients_but_no_gene_ids(real_data):
    def load(name):
        tables = {"expression": real_data / "panel" / name / "expression.csv.gz"}
        tables["clinical"] = tables["expression"].with_name("clinical.csv")
        return coxbench.load_dataset("files", **tables, time="time", event="event", time_unit="years", name=name)

    chop, rchop = load("dlbcl_chop"), load("dlbcl_rchop")
    assert len(Cohort.concat([chop, rchop]).y) == 412
    with pytest.raises(CoxbenchError, match=r"shares 1[2-6]\d of its patients with dlbcl"):
        Cohort.concat([coxbench.load_dataset("dlbcl"), chop])


def first_fit(cohort, folder, **settings):
    coxbench.run_study(cohort, "bayes_ridge", output=folder, **QUIET, **settings)
    return coxbench.open_study(folder).cohorts[0].models[0].fits[0]


def test_test_patients_inform_no_scaling_and_a_held_out_studys_outcomes_no_model(study, tmp_path):
    first, second = study(0), study(1)
    fit = first_fit(Cohort.concat([first, second]), tmp_path / "a", splits=1)
    X = first.X.copy()
    X.loc[X.index[[row for row in fit.test_rows[1:] if row < 120]], first.genes] += 3
    moved = first_fit(Cohort.concat([replace(first, X=X), second]), tmp_path / "b", splits=1)
    assert moved.risk[0] == pytest.approx(fit.risk[0], abs=1e-7) and moved.risk[1] != pytest.approx(fit.risk[1])
    editions = first, replace(first, y=first.y[::-1])
    risks = [
        first_fit(Cohort.concat([one, second]), tmp_path / str(k), splits="by_group").risk
        for k, one in enumerate(editions)
    ]
    assert risks[0] == risks[1]


def test_held_out_studies_are_named_and_count_as_independent(study):
    results = coxbench.run_study(Cohort.concat(map(study, range(4))), "ridge", splits="by_group", **QUIET)
    gains = results.pivot(index="held_out", columns="method", values="deviance").eval("ridge - clinical")
    assert list(gains.index) == ["study0", "study1", "study2", "study3"]
    assert coxbench.compare(results).genes.at[0, "high"] == pytest.approx(gains.mean() + t.ppf(0.95, 3) * gains.sem())


def test_random_effects_by_hand():
    # Equal errors of 1: Q = 14, so τ² = (14 − 2) / 2 = 6, and the mean's variance is 7 / 3.
    found = random_effects(np.array([0.0, 1, 5]), np.ones(3))
    assert (found.mean, found.tau**2, found.i_squared, found.p) == pytest.approx((2, 6, 12 / 14, np.exp(-7)))
    assert found.high == pytest.approx(2 + t.ppf(0.95, 2) * (7 / 3) ** 0.5)
    assert found.new_low == pytest.approx(2 - t.ppf(0.95, 1) * (7 / 3 + 6) ** 0.5)


def test_genes_that_follow_a_covariate_whose_effect_differs_by_study_do_not_add():
    random, studies = np.random.default_rng(0), []
    for sign in (1, -1):
        stage = random.normal(size=200)
        X = pd.DataFrame(random.normal(size=(200, 10)) + sign * stage[:, None]).add_prefix("g").assign(stage=stage)
        y = coxbench.make_outcome(np.ones(200), random.exponential(np.exp(-(0.7 + 0.6 * sign) * stage)))
        studies.append(Cohort(X, y, ["stage"], name=str(sign)))
    found = coxbench.added_value(Cohort.concat(studies))
    assert found.p > 0.05 and list(found.studies) == ["-1", "1"]


def test_a_pooled_model_standardises_a_new_study(study):
    model, new = coxbench.fit_model(Cohort.concat([study(0), study(1)]), folds=2).model, study(2, ids="entrez")
    validation = coxbench.validate_model(model, new, resamples=0, metrics=["cindex"])
    assert validation.metrics.at["cindex", "gain"] > 0.03
    np.testing.assert_allclose(coxbench.predict_patients(model, study(2))["risk"], validation.patients["risk"])


def test_a_model_for_another_platform(study, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    ours, theirs = study(0), study(1)
    for name, cohort, genes in (("a", ours, ours.genes), ("b", theirs, theirs.genes[::2])):
        cohort.X[genes].T.rename_axis("gene").to_csv(f"{name}.csv")
        cohort.X[["age"]].assign(years=cohort.y["time"], dead=cohort.y["event"]).rename_axis("id").to_csv(
            f"{name}_c.csv"
        )

    def files(name):
        return [
            f"dataset.expression={name}.csv",
            f"dataset.clinical={name}_c.csv",
            "dataset.time=years",
            "dataset.event=dead",
        ]

    fit, validate = (
        ["fit", *files("a"), "folds=0", "tracking=false"],
        ["validate", *files("b"), "rescale=true", "resamples=0"],
    )
    assert main(fit) == 0 and main(validate) == 1
    assert "dataset.genes=" in capsys.readouterr().err
    assert main([*fit, "dataset.genes=b.csv"]) == 0 and main(validate) == 0
    (tmp_path / "list.txt").write_text("\n".join(study(1, ids="entrez").genes[::2]))
    options = {"expression": "a.csv", "clinical": "a_c.csv", "time": "years", "event": "dead"}
    for genes in ("list.txt", replace(theirs, X=theirs.X[["age", *theirs.genes[::2]]])):
        assert list(coxbench.load_dataset("files", **options, genes=genes).genes) == list(ours.genes[::2])
    assert 0 < len(coxbench.load_dataset("gse1992", genes="list.txt").genes) <= 155


@pytest.mark.parametrize("same_ids", [True, False])
def test_shared_patients_are_found_with_few_genes(same_ids, study):
    everyone = study(0, 200)
    everyone = replace(everyone, X=everyone.X[["age", *everyone.genes[:12]]])
    first, second = everyone.subset(slice(120)), everyone.subset(slice(90, None), name="later")
    second = second if same_ids else replace(second, X=second.X.rename(index="other{}".format))
    assert len(Cohort.concat([first, second]).y) == 200
    strangers = study(1)
    assert len(Cohort.concat([first, replace(strangers, X=strangers.X[first.X.columns])]).y) == 240


def staged(cohort, levels, **roles):
    return Cohort(
        cohort.X.assign(stage=np.resize(levels, len(cohort.y))),
        cohort.y,
        ["age", "stage"],
        name=cohort.name,
        time_unit="years",
        **roles,
    )


def test_a_level_is_one_level_in_any_spelling(study):
    pool = Cohort.concat([staged(study(0), ["I", "II", "IIIA"]), staged(study(1), ["i", "Stage 2", "3a"])])
    assert pool.X["stage"].value_counts().to_dict() == {"I": 80, "II": 80, "IIIA": 80}


def test_a_formula_holds_for_all_studies_or_is_refused(study):
    first, second = staged(study(0), ["a", "b"], formula="log(age) + stage"), staged(study(1), ["a", "b"])
    assert Cohort.concat([first, second]).formula == "log(age) + stage"
    with pytest.raises(CoxbenchError, match="different formulas"):
        Cohort.concat([first, replace(second, formula="age * stage")])


def test_a_pools_impute_keeps_the_patients_with_gaps(study, tmp_path):
    entries = []
    for cohort in (study(0), study(1)):
        table = cohort.X.assign(years=cohort.y["time"], dead=cohort.y["event"]).rename_axis("id")
        table.loc[:"P009", "age"] = np.nan
        table.to_csv(path := tmp_path / f"{cohort.name}.csv")
        entries.append({"expression": path, "genes": list(cohort.genes), "time": "years", "event": "dead"})
    assert len(coxbench.load_dataset("pooled", cohorts=entries, formula="log(age)", impute=True).y) == 240


def test_late_entry_pools_with_a_time_of_zero(study):
    first, second = study(0), study(1)
    late = coxbench.make_outcome(first.y["event"], first.y["time"], entry=first.y["time"] / 4)
    early = coxbench.make_outcome(second.y["event"], np.append(0, second.y["time"][1:]))
    assert len(Cohort.concat([replace(first, y=late), replace(second, y=early)]).y) == 240


def test_a_gene_that_is_constant_in_one_study_is_zero_there():
    random = np.random.default_rng(0)
    genes, studies = pd.DataFrame(random.gamma(3, 500, (800, 10))), np.repeat(["a", "b"], 400)
    genes.iloc[:400] = np.tile(random.uniform(500, 2000, 10).round(2), (400, 1))
    assert not standardised_by_study(genes, studies, np.ones(800, bool)).iloc[:400].to_numpy().any()
