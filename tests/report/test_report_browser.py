"""One study by the command line, with hostile names and a third party's metric, as a browser shows it."""

import base64
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import coxbench

COMMAND = [sys.executable, "-m", "coxbench.cli"]
COHORT = "<i>trial</i> & co"
GENE = "<script>alert($a$)</script>"
PLUGIN = """
import coxbench

def spread(prediction):
    return prediction.risk.std()

@coxbench.hookimpl
def register_metrics(register):
    register("spread", coxbench.Metric(spread, higher_is_better=True))
"""
PATIENCE = 60_000  # milliseconds
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


@pytest.fixture(scope="module")
def study(simulate, tmp_path_factory):
    folder, cohort = tmp_path_factory.mktemp("browser"), simulate(150, 20, signal=1.5)
    table = cohort.X.rename(columns={"g0": GENE}).rename_axis("id")
    table.drop(columns=cohort.clinical).to_csv(folder / "genes.csv")
    table[cohort.clinical].assign(time=cohort.y["time"], event=cohort.y["event"]).to_csv(folder / "patients.csv")
    (folder / "spread.py").write_text(PLUGIN)
    options = "-m method=ridge,lasso primary=ridge splits=6 workers=0 plugins=[spread.py] dataset=files"
    options += " dataset.expression=genes.csv dataset.clinical=patients.csv dataset.covariates=[age,grade]"
    options += " dataset.time=time dataset.event=event dataset.time_unit=years"
    command = [*COMMAND, "run", *options.split(), f"dataset.name='{COHORT}'", f"dataset.genes=['*','{GENE}']"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return SimpleNamespace(output=folder / "results", printed=done.stdout, ids=list(cohort.X.index))


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("There is no chromium on the PATH")
    with playwright.sync_playwright() as driver:
        launched = driver.chromium.launch(executable_path=chromium, args=[*QUIET.split(), "--disable-sync"])
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    def only_this_machine(route):
        if route.request.url.startswith(("file://", "http://127.0.0.1:")):
            route.continue_()
        else:
            route.abort()

    with browser.new_context(viewport={"width": 1400, "height": 900}, service_workers="block") as context:
        context.route("**/*", only_this_machine)
        context.set_default_timeout(PATIENCE)
        yield context.new_page()


def test_the_terminal_gives_the_answer_that_python_does(study):
    answer = coxbench.compare(study.output).answers[COHORT]
    assert answer.verdict == "genes add"
    assert str(answer) in study.printed


def test_the_report_opens_alone_and_offline(study, page, tmp_path):
    copy, requests = Path(shutil.copy(study.output / "report.html", tmp_path)), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(copy.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [copy.as_uri()]

    answer, card = coxbench.compare(study.output).answers[COHORT], page.locator(".answer").inner_text()
    assert all(part in card for part in (COHORT, "Yes. The genes", "Of 100 pairs", f"Use {answer.use}"))
    assert all(part in page.locator(".figures").inner_text() for part in (answer.headline, *answer.sentences))
    assert page.locator("script, i").count() == 0
    assert "spread ↑" in page.locator("[id$=-metrics]").inner_text()
    assert "Nadeau" in page.locator("#methods").inner_text()

    drawn = page.eval_on_selector_all("img", "all => all.filter(i => i.naturalWidth).map(i => i.closest('section').id)")
    expected = "gain deviance differences metrics time auc roc calibration complexity gene-stability"
    assert drawn == [f"i-trial-i-co-{name}" for name in expected.split()]
    addresses = page.eval_on_selector_all("img, a[download]", "all => all.map(each => each.src || each.href)")
    embedded = "".join(base64.b64decode(one.partition(",")[2]).decode("latin-1") for one in addresses)
    assert "&lt;script&gt;alert($a$)" in embedded
    assert not [patient for patient in study.ids if patient in embedded + page.content()]

    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_mlflow_lists_the_runs_best_first_with_their_figures(study, page):
    from playwright.sync_api import expect

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    medians = pd.read_csv(study.output / "results.csv").groupby("label")["deviance"].median().sort_values()
    command = [*COMMAND, "ui", f"output={study.output}", f"port={port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(server.stdout.readline().split()[1])
            runs = page.get_by_role("link", name=f"{COHORT}: ")
            page.get_by_role("columnheader", name="median/deviance").first.wait_for()
            expect(runs).to_have_text([f"{COHORT}: {label}" for label in medians.index], timeout=PATIENCE)
            shown = page.locator("[role=gridcell][col-id*='median/deviance']").all_inner_texts()
            assert sorted(map(float, shown)) == pytest.approx(medians.tolist(), abs=0.01)

            runs.filter(has_text="ridge").click()
            page.get_by_role("tab", name="Artifacts").click()
            page.get_by_text("report.html").first.wait_for()
            assert page.get_by_text(".png").count()
        finally:
            server.terminate()
