import subprocess
import sys

import pytest

import coxbench
from coxbench import CoxbenchError, registry
from coxbench.cli import main

GOOD = '''
from sklearn.base import BaseEstimator

class Mean(BaseEstimator):
    """The mean of the genes."""
    def __init__(self, power=1):
        self.power = power
    def fit(self, X, y):
        return self
    def predict(self, X):
        return X.mean(axis=1) ** self.power

@coxbench.hookimpl
def register_methods(register):
    register("{name}", Mean)
'''


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import not_installed", "No module named 'not_installed' (bad_plugin.py, line 2)"),
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("@coxbench.hookimpl\ndef register_method(register): pass", "Did you mean 'register_methods'"),
        ("@coxbench.hookimpl\ndef register_methods(registr): pass", "registr"),
        ("def register_methods(register): pass", "lacks the decorator"),
        ("@coxbench.hookimpl\ndef register_methods(register): register('bad', int); 1 / 0", "ZeroDivisionError"),
        ("@coxbench.hookimpl\ndef register_methods(register): register('a b', int)", "no name for a method"),
    ],
)
def test_a_broken_plugin_is_named_and_stops_no_other(install, caplog, source, cause):
    install("bad-plugin", source)
    install("good-plugin", GOOD.format(name="mean"))
    assert coxbench.make_method("mean", power=3).estimator.power == 3
    assert "bad-plugin" in caplog.text and cause in caplog.text
    with pytest.raises(CoxbenchError, match=r"no method 'bad'.*bad-plugin"):
        coxbench.make_method("bad")


def test_two_plugins_with_one_name_are_both_named_and_neither_is_used(install):
    install("first-plugin", GOOD.format(name="mean"))
    install("second-plugin", GOOD.format(name="mean"))
    with pytest.raises(CoxbenchError, match="first-plugin and second-plugin"):
        coxbench.make_method("mean")


def test_a_package_cannot_replace_a_built_in(install, caplog):
    install("a-plugin", GOOD.format(name="ridge"))
    assert type(coxbench.make_method("ridge")).__name__ == "Ridge"
    assert "'ridge' of a-plugin" in caplog.text


def test_a_misspelt_parameter_names_the_package(install):
    install("good-plugin", GOOD.format(name="mean"))
    with pytest.raises(CoxbenchError, match=r"of good-plugin has no parameter 'powr'. Did you mean 'power'"):
        coxbench.make_method("mean", powr=2)


def test_a_lazy_metric_that_cannot_be_imported_leaves_the_others(install, caplog):
    install("lazy-plugin", "@coxbench.hookimpl\ndef register_metrics(register): register('gone', 'not_installed:M')")
    assert set(registry.entries("metric")) - set(registry.loadable("metric")) == {"gone"}
    assert "'gone' of lazy-plugin failed to load" in caplog.text


def test_a_loose_file_is_added_once_and_may_not_pass_for_a_built_in(fresh_registry, tmp_path):
    for stem, name in (("my method", "mean"), ("usurper", "ridge")):
        (tmp_path / f"{stem}.py").write_text("import coxbench\n" + GOOD.format(name=name))
        registry.add_plugin_file(tmp_path / f"{stem}.py")
    registry.add_plugin_file(tmp_path / "my method.py")
    assert [file.stem for file in registry.plugin_files()] == ["my method", "usurper"]
    assert coxbench.make_method("mean").get_params()["power"] == 1
    with pytest.raises(CoxbenchError, match=r"coxbench and .*usurper\.py"):
        coxbench.make_method("ridge")
    with pytest.raises(CoxbenchError, match="no Python file"):
        registry.add_plugin_file(tmp_path / "absent.py")


def test_list_shows_origin_purpose_and_parameters(install, capsys):
    install("good-plugin", GOOD.format(name="mean"))
    assert main(["list"]) == 0
    rows = {row[0]: row[1:] for line in capsys.readouterr().out.splitlines() if (row := line.split(maxsplit=2))}
    assert rows["mean"] == ["good-plugin", "The mean of the genes."]
    assert rows["cindex"] == ["coxbench", "Harrell's concordance index."]
    assert main(["list", "mean", "auc", "survset", "elastic_net"]) == 0
    shown = capsys.readouterr().out
    assert all(part in shown for part in ("method.power=1", "auc.span=", "dataset.name=null", "l1_ratio=0.5"))


def test_list_imports_nothing_heavy():
    program = "import sys, coxbench.cli as cli; cli.main(['list']); print({'numpy', 'hydra'} & set(sys.modules))"
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert output.splitlines()[-1] == "set()"


def test_annotations_may_name_what_only_a_type_checker_imports(install, capsys):
    source = """
def tiny(n: Unimported = 60) -> Unimported:
    return coxbench.load_dataset("dlbcl")

def mean_risk(prediction: Unimported, power: Unimported = 1) -> Unimported:
    return float(prediction.risk.mean() ** power)

@coxbench.hookimpl
def register_datasets(register): register("tiny", tiny)

@coxbench.hookimpl
def register_metrics(register): register("mean_risk", coxbench.Metric(mean_risk, higher_is_better=True))
"""
    install("typed-plugin", source)
    results = coxbench.run_study(coxbench.load_dataset("tiny", n=5), ["clinical"], splits=1, metrics=["mean_risk"])
    assert results["mean_risk"].notna().all()
    main(["list", "mean_risk"])
    assert "metric_options.mean_risk.power=1" in capsys.readouterr().out
