import shutil
import subprocess
import sys

import pandas as pd
import pytest
from faulty_plugin import Faulty, toy_cohort
from study_helpers import PLUGIN, TOY, results, study

import coxbench
from coxbench.cli import main
from coxbench.cli.config import CommandLine, compose
from coxbench.cli.launch import prepare
from coxbench.runner import StudyRun
from coxbench.study.execute.dispatch import Resources
from coxbench.study.store.folder import Store

QUICK = ["splits=2", "workers=0", "tracking.enabled=false"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def planned(simulate, monkeypatch):
    """The plans of a command, with a simulated cohort for every dataset."""

    def plans(*arguments, clinical=True):
        def load(name, **options):
            cohort = simulate(400, 10, clinical=clinical)
            cohort.name = name
            return cohort

        monkeypatch.setattr("coxbench.cli.launch.load_dataset", load)
        with CommandLine(list(arguments), "run", sweeps=True).open() as line:
            return prepare(line.jobs(), "coxbench run").plans

    return plans


def labels(plan):
    return sorted(model.label for model in plan.models)


@pytest.mark.parametrize(
    "path",
    ["my data/é.csv", "a (1).csv", "[old] a.csv", "year=2020/a.csv", "it's.csv", r"C:\data\a b.csv", "a&b#1.csv"],
)
def test_paths_need_no_quotes(path):
    config = compose(["dataset=files", f"dataset.expression={path}", f"output={path}"], "run")
    assert config["dataset"]["expression"] == config["output"] == path


def test_values_keep_their_types(tmp_path):
    (tmp_path / "a,b.csv").touch()
    typed = ["dataset.a=[âge,size (cm),3]", "dataset.b=a,b.csv", "dataset.c={grade: low}", "+dataset.d=0.5"]
    config = compose([*typed, "output=007"], "run")
    assert config["dataset"] == {"a": ["âge", "size (cm)", 3], "b": "a,b.csv", "c": {"grade": "low"}, "d": 0.5}
    assert config["output"] == "007"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rn", "Did you mean 'run'"),
        ("run split=3", "Did you mean 'splits'"),
        ("run method=rigde", "Did you mean 'ridge'"),
        ("run method=ridge method.penalti=3", "Did you mean 'penalty'"),
        ("run experiment=quikstart", "Did you mean 'quickstart'"),
        ("run covariates=genomics", "Did you mean 'genomic'"),
        ("run metrics=[cindx]", "Did you mean 'cindex'"),
        ("run dataset=survset dataset.nam=chop", "Did you mean 'name'"),
        ("run method=ridge,lasso", "Add -m"),
        ("run method=bayes_ridge tuner=optuna", "nothing to tune"),
        ("run method=ridge tuner=optna", "Did you mean 'optuna'"),
        ("run standardize=no", "standardize must be true or false"),
        ("run pathways=go_bp pathways.shuffle=off", "shuffle must be true or false"),
        ("run cv=1", "cv must be a number of folds"),
        ("run ridge", "Write key=value"),
        ("run workers=many", "workers must be a count"),
        ("run -m workers=1,2", "takes one value"),
        ("ui", "There is no mlflow.db"),
    ],
)
def test_a_mistake_gets_its_mend_and_writes_nothing(arguments, message, capsys, tmp_path):
    assert main(arguments.split()) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_sweep_fits_the_clinical_model_once_and_gives_parameters_to_those_that_have_them(planned):
    (plan,) = planned("method=clinical,ridge,pcr", "-m", "covariates=genomic,combined", "method.penalty=1,3")
    assert labels(plan) == [
        "clinical",
        "pcr (combined)",
        "pcr (genomic)",
        *(f"ridge ({kind}, penalty={penalty})" for kind in ("combined", "genomic") for penalty in (1, 3)),
    ]


def test_a_combined_model_brings_its_baseline(planned):
    assert labels(planned("method=lasso", "cv=5")[0]) == ["clinical", "lasso (combined, cv=5)"]
    assert labels(planned("method=lasso", "covariates=genomic")[0]) == ["lasso (genomic)"]


def test_trials_count_only_where_optuna_tunes(planned):
    assert labels(planned("method=ridge", "trials=8")[0]) == ["clinical", "ridge (combined)"]
    (plan,) = planned("method=ridge", "trials=8", "tuner=optuna")
    assert labels(plan) == ["clinical", "ridge (combined, trials=8, tuner=optuna)"]


def test_bovelstad_has_fifteen_models_and_the_papers_training_sizes(planned):
    plans = planned("experiment=bovelstad2009")
    sizes = {plan.cohort.name: plan.design.train_size for plan in plans}
    assert sizes == {"breast": 200, "dlbcl": 150, "neuroblastoma": 240}
    assert {(len(plan.models), plan.splits) for plan in plans} == {(15, 50)}
    (plan,) = planned("experiment=bovelstad2009", "dataset=dlbcl", clinical=False)
    assert plan.design.train_size == 150
    assert [model.covariates for model in plan.models] == ["genomic"] * 7


def test_an_experiment_can_be_a_file(planned, tmp_path):
    (tmp_path / "mine.yaml").write_text("splits: 7\nmodels:\n- {label: Stiff, method: ridge, penalty: 99}\n")
    (plan,) = planned("experiment=mine.yaml", "ties=efron")
    assert plan.splits == 7
    assert labels(plan) == ["Stiff (combined, ties=efron)", "clinical (ties=efron)"]


def test_a_sweep_finishes_the_cohorts_that_it_can_have(run_here):
    said = run_here("-m", *TOY, *QUICK, "dataset.absent=true,false", status=1)
    assert "toy was left out. The toy cohort is not here." in said
    assert results("results").count(",ok,") == 4


def test_an_edited_plugin_is_fitted_again_and_replaces_its_rows(tmp_path, run_here):
    plugin = tmp_path / "my méthode (2).py"
    shutil.copy(PLUGIN, plugin)
    arguments = [*TOY, *QUICK, f"plugins=[{plugin.name}]"]
    run_here(*arguments)
    before = pd.read_csv("results/results.csv").set_index(["method", "split"])["deviance"]
    edited = plugin.read_text().replace("normal(0, 0.01,", "normal(0, 0.125,")
    plugin.write_text(edited.replace("    pause: float", "    added: int = 1\n    pause: float"))
    assert "2 of 4 fits are in the store" in run_here(*arguments)
    after = coxbench.open_study("results").results.set_index(["method", "split"])["deviance"]
    assert ((before - after).abs() > 1e-9).tolist() == [False, False, True, True]


def test_a_study_goes_on_as_one_when_its_files_move_or_python_adds_to_it(run_here, monkeypatch):
    monkeypatch.setattr("coxbench.cli.launch.load_dataset", lambda name, **options: toy_cohort())
    for folder, method in (("here", "ridge"), ("there", "pcr")):
        run_here(*QUICK, "dataset=files", f"dataset.expression={folder}/a.csv", f"method={method}")
    study(Faulty(), splits=2, output="results")
    (cohort,) = coxbench.open_study("results").cohorts
    assert [cohort.baseline(model).label for model in cohort.models if model.baseline_id] == ["clinical"] * 3


def test_help_imports_nothing_heavy():
    program = "import sys, coxbench.cli as c; c.main(['--help']); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0


def test_a_third_partys_estimator_is_its_own_baseline(planned):
    (plan,) = planned("method=forest", "method.n_estimators=20", "pathways=null")
    assert labels(plan) == ["forest (clinical, n_estimators=20)", "forest (combined, n_estimators=20)"]
    assert plan.models[0].baseline_id == plan.models[1].id


def test_gene_sets_count_by_their_content(planned, tmp_path, caplog):
    def model(genes):
        (tmp_path / "my sets.gmt").write_text("\t".join(["set", "", *(f"g{gene}" for gene in range(genes))]))
        return planned("method=ridge", "pathways=my sets.gmt", "pathways.nested=false")[0].models[0]

    with caplog.at_level("INFO", "coxbench"):
        before, after = model(6), model(7)
    assert before.label == "ridge (combined, pathways=my sets.gmt, pathways.nested=false)"
    assert before.id == after.id
    assert before.key != after.key
    assert "6 of 10 genes" in caplog.text


def test_chen_keeps_its_gene_models_under_other_gene_sets_and_ranks_sets_on_everyone(planned, tmp_path):
    (tmp_path / "sets.gmt").write_text("first\t\tg0\tg1\tg2\tg3\tg4\nsecond\t\tg5\tg6\tg7\tg8\tg9\n")
    (plan,) = planned("experiment=chen2009", "dataset=breast", "pathways=sets.gmt", "splits=1")
    run = StudyRun([plan], Store("results"), Resources(workers=0))
    run.begin()
    run.fit()
    (cohort,) = coxbench.open_study("results").cohorts
    assert [len(model.fits) - len(model.failed) for model in cohort.models] == [1] * 9
    assert [model.label for model in cohort.models if not model.fits[0].pathways] == [
        "Gene SPCA (genomic, clip=0)",
        "Gene lasso (genomic, clip=0)",
    ]
    (whole,) = (model for model in cohort.models if model.whole_fit)
    assert "nested=false" in whole.label
    assert "first" in whole.whole_fit.pathways[0].values()
    assert "r2_3df" in whole.fits[0].scores


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("{age:>89}", {"age": ">89"}),
        ("{size:<2cm, ER (IHC):[+,≥1], größe:'a, b'}", {"size": "<2cm", "ER (IHC)": ["+", "≥1"], "größe": "a, b"}),
        ("{mutation:C:\\data\\m.csv}", {"mutation": "C:\\data\\m.csv"}),
        ("{}", {}),
        ("2019_1", "2019_1"),
        ("[2019_1,2310009E13,007,1.5,it's,Crohn's]", ["2019_1", "2310009E13", "007", 1.5, "it's", "Crohn's"]),
        ("\\\\server\\share\\a.csv", "\\\\server\\share\\a.csv"),
        ("C:\\data\\", "C:\\data\\"),
        ("[a] b [c]", "[a] b [c]"),
    ],
)
@pytest.mark.parametrize("flags", [[], ["-m"]])
def test_overrides_arrive_as_typed(typed, meant, flags):
    with CommandLine([*flags, "dataset=files", f"dataset.where={typed}"], "run", sweeps=True).open() as line:
        assert [job["dataset"]["where"] for job in line.jobs()] == [meant]


def test_an_experiments_launcher_and_sweep_are_honoured(run_here, tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "defaults:\n  - override /hydra/launcher: joblib\n"
        "hydra:\n  launcher: {n_jobs: 1}\n  sweeper:\n    params: {method: 'ridge,pcr', covariates: genomic}\n"
    )
    run_here(*(one for one in TOY if not one.startswith("method")), *QUICK, "experiment=mine.yaml")
    assert set(pd.read_csv("results/results.csv")["label"]) >= {"ridge (genomic)", "pcr (genomic)"}
    assert len(list(tmp_path.glob("results/launcher/*/[0-9]"))) == 2
