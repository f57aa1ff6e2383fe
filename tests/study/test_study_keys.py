import json
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from faulty_plugin import Faulty
from study_helpers import lines, study

import coxbench
from coxbench.study.keys import describe, fitting_code, forget_code, framework_code, module_code
from coxbench.study.splits import Design


def test_an_edit_to_a_class_defined_in_a_script_changes_its_key():
    def defined(helper):
        scope = {"__name__": "__main__", "Faulty": Faulty}
        exec(f"def helper(): return {helper}\nclass Mine(Faulty):\n def learn(self, t): return helper()", scope)
        return json.dumps(describe(scope["Mine"]()))

    assert defined(1) == defined(1) != defined(2)


def test_a_notebooks_variable_counts_only_if_the_class_reads_it():
    def defined(**variables):
        scope = {"__name__": "__main__", "Faulty": Faulty} | variables
        exec("class Mine(Faulty):\n def learn(self, t): return t.results * weight", scope)
        return describe(scope["Mine"]())

    assert defined(weight=1, results=1) == defined(weight=1, results=2) != defined(weight=2, results=2)


@pytest.mark.parametrize(
    "source",
    ["from neighbour import ALPHA", "def fit():\n    import neighbour", "from folder.inner import ALPHA"],
)
def test_the_key_follows_imports_of_the_users_own_files(tmp_path, monkeypatch, source):
    def key(alpha):
        (tmp_path / "constants.py").write_text(f"ALPHA = {alpha}")
        forget_code()
        return module_code("mine")

    (tmp_path / "folder").mkdir()
    (tmp_path / "mine.py").write_text(source)
    for name in ("neighbour.py", "folder/inner.py"):
        (tmp_path / name).write_text("from constants import ALPHA")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "mine", SimpleNamespace(__file__=str(tmp_path / "mine.py")))
    assert key(1) == key(1) != key(2)


def test_the_key_covers_the_data_modules_that_models_import():
    root = Path(coxbench.__file__).parent
    text = "".join(file.read_text() for file in (root / "models").rglob("*.py"))
    imported = {f"data/{name}" for name in re.findall(r"from coxbench\.data\.(\w+)", text)}
    imported = {name if (root / name).is_dir() else f"{name}.py" for name in imported}
    assert "data/schema.py" in imported
    assert set(framework_code(*imported)) <= set(fitting_code())


def edition(number):
    """A method's class, as it stands after an edit."""
    return type("Mine", (Faulty,), {"edition": number, "__module__": "__main__"})


def shown(output):
    return sorted(set(coxbench.open_study(output).results["label"]))


def test_a_setting_that_was_last_run_with_other_code_says_so(tmp_path):
    study([edition(1)(), edition(1)(shrink=0.3), "clinical"], output=tmp_path)
    study(edition(2)(), output=tmp_path)
    assert shown(tmp_path) == ["Mine (combined)", "Mine (combined, shrink=0.3) [earlier code]", "clinical"]
    study(edition(1)(), output=tmp_path)
    assert shown(tmp_path) == ["Mine (combined)", "Mine (combined, shrink=0.3)", "clinical"]


def test_two_editions_under_two_labels_are_both_kept(tmp_path):
    for number in (1, 2, 2):
        study({f"v{number}": edition(number)()}, output=tmp_path)
    assert shown(tmp_path) == ["clinical", "v1 [earlier code]", "v2"]


def test_a_label_that_is_used_again_says_what_differs(tmp_path):
    for shrink in (0.2, 0.3):
        study({"mine": Faulty(shrink=shrink)}, output=tmp_path)
    assert shown(tmp_path) == ["clinical", "mine", "mine (shrink=0.3)"]


def test_fits_on_splits_that_the_seed_no_longer_gives_are_set_aside(tmp_path, monkeypatch):
    study("pcr", output=tmp_path)
    monkeypatch.setattr(Design, "_entropy", lambda _, split, purpose: np.random.SeedSequence([split + 1, 7]))
    study(Faulty(), output=tmp_path)
    assert shown(tmp_path) == ["Faulty (combined)", "clinical"]


def test_the_key_of_a_scripts_class_follows_what_it_imports_while_fitting(tmp_path, monkeypatch):
    def key(alpha):
        (tmp_path / "late_constants.py").write_text(f"ALPHA = {alpha}")
        forget_code()
        scope = {"__name__": "__main__", "Faulty": Faulty}
        exec("class Mine(Faulty):\n def learn(self, t):\n  import late_constants", scope)
        return describe(scope["Mine"]())

    monkeypatch.syspath_prepend(tmp_path)
    assert key(1) == key(1) != key(2)


def test_a_script_that_is_run_again_fits_nothing_unless_forced(tmp_path):
    (tmp_path / "script.py").write_text(
        f"import sys; sys.path.append({str(Path(__file__).parent)!r})\n"
        "from faulty_plugin import Faulty\nfrom study_helpers import study\n"
        "class Mine(Faulty):\n    def learn(self, training):\n        return super().learn(training)\n"
        "for force in (False, False, 'force' in sys.argv):\n"
        "    study(Mine(diary='diary'), output='out', force=force)\n"
    )
    for arguments, fits in (([], 3), (["force"], 6)):
        subprocess.run([sys.executable, "script.py", *arguments], cwd=tmp_path, check=True)
        assert len(lines(tmp_path / "diary")) == fits
