"""One study by the command line, with hostile names and a third party's metric, as a browser shows it."""

import base64
import io
import re
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from PIL import Image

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


def everything_in(page):
    """Its text, and that of the files which it holds. A PNG's bytes would spell any short id by chance."""
    addresses = page.eval_on_selector_all("a[download]", "all => all.map(each => each.href)")
    files = (base64.b64decode(one.partition(",")[2]).decode() for one in addresses if "image/png" not in one[:20])
    return re.sub(r"base64,[^\"]*", "", page.content()) + "".join(files)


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
    embedded = everything_in(page)
    assert "&lt;script&gt;alert($a$)" in embedded
    assert not [patient for patient in study.ids if patient in embedded]

    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


@pytest.fixture(scope="module")
def mlflow_link(study):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [*COMMAND, "ui", f"output={study.output}", f"port={port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            link = server.stdout.readline().split()[1]
            assert "open that link again" in server.stdout.readline()
            yield link
        finally:
            server.terminate()


def test_mlflow_opens_on_summaries(study, page, mlflow_link):
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE)
    medians = pd.read_csv(study.output / "results.csv").groupby("label")["deviance"].median().sort_values()
    runs, cells = page.get_by_role("link", name=f"{COHORT}: "), "[role=gridcell][col-id*='median/deviance']"

    def open_the_link():
        page.goto(mlflow_link)
        expect(page.locator(cells)).to_have_count(len(medians))
        expect(runs).to_have_text([f"{COHORT}: {label}" for label in medians.index])
        assert sorted(map(float, page.locator(cells).all_inner_texts())) == pytest.approx(medians.tolist(), abs=0.01)

    open_the_link()
    expect(page.get_by_role("combobox", name="Datasets")).to_be_enabled()
    page.locator(".ag-header-select-all input").first.check()
    page.get_by_role("button", name="Compare", exact=True).click()
    plot = page.locator(".js-plotly-plot")
    for text in ("median/deviance", *(f"{abs(end):.5f}" for end in medians.iloc[[0, -1]])):
        expect(plot).to_contain_text(text)

    page.go_back()
    page.reload()
    expect(page.locator("[role=gridcell][col-id*=Dataset]").first).to_contain_text(COHORT)
    open_the_link()

    runs.filter(has_text="lasso").click()
    expect(page.get_by_text(f"lasso (combined) on {COHORT}, over 6 splits")).to_be_visible()
    assert "split/" not in page.get_by_role("row").filter(has_text="/").first.inner_text()
    page.get_by_role("tab", name="Model metrics").click()
    expect(page.get_by_test_id("experiment-view-compare-runs-section-header").first).not_to_contain_text("split")
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("deviance-by-split.png").first.wait_for()
    page.get_by_text("config.json").first.click()
    expect(page.get_by_text('"lasso"').first).to_be_visible()
    page.get_by_role("tab", name="Overview").click()
    link = page.get_by_role("link", name="Open the study's report").get_attribute("href")
    page.goto(mlflow_link.partition("#")[0] + link)
    expect(page.frame_locator("iframe").first.get_by_role("heading", level=1)).to_contain_text("Do the genes add")


def test_a_models_page_has_its_parts_and_no_patient(simulate, page, tmp_path):
    cohort = replace(simulate(150, 20), name=COHORT)
    fit = coxbench.fit_model(replace(cohort, X=cohort.X.rename(columns={"g0": GENE})), "ridge", folds=3)
    others = [replace(simulate(90, 20, seed=seed), name=f"site {seed}") for seed in (1, 2)]
    others = [replace(one, X=one.X.rename(columns={"g0": GENE})) for one in others]
    validations = [coxbench.validate_model(fit.model, one, resamples=20) for one in others]
    coxbench.model_report(fit, path := tmp_path / "model.html", validations)
    page.goto(path.as_uri())

    assert page.locator("script, i").count() == 0 and GENE in page.locator("pre").inner_text()
    headings = page.locator("[id$=-characteristics] th").all_inner_texts()
    assert headings[1:] == [f"{COHORT} (development)", "site 1 (validation)", "site 2 (validation)"]
    assert f"{validations[1].metrics.at['cindex', 'value']:.3f}" in page.locator("[id$=-discrimination]").inner_text()
    drawn = page.eval_on_selector_all("img", "all => all.filter(i => i.naturalWidth).map(i => i.closest('section').id)")
    expected = ["hazard-ratios", "genes", "discrimination", *["risk-groups", "calibration"] * 3]
    assert [name.split("-", 2)[2] for name in drawn] == expected
    embedded = everything_in(page)
    assert not [patient for patient in cohort.X.index if patient in embedded]
    with page.expect_download() as download:
        page.get_by_role("link", name="PNG at 300 dpi").first.click()
    assert Image.open(io.BytesIO(Path(download.value.path()).read_bytes())).info["dpi"][0] == pytest.approx(300, 0.01)
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
