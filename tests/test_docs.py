"""The commands of the manual's newer pages, on simulated stand-ins for their files, and every link."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from coxbench.cli import main
from coxbench.testing.simulation import simulated_cohort

ROOT = Path(__file__).parents[1]
BRIEF = {
    "run": ["splits=2", "workers=0", "tracking=false", "report=false", "metrics=[cindex]"],
    "fit": ["folds=0", "tracking=false"],
    "validate": ["resamples=5"],
}


def write_study(folder, seed):
    cohort, random = simulated_cohort(90, seed), np.random.default_rng(seed + 100)
    ids, years, genes = cohort.X.index.rename("id"), cohort.y["time"], cohort.X[cohort.genes]
    clinical = {
        "age": cohort.X["age"],
        "stage": cohort.X["grade"].mask(random.random(90) < 0.1),
        "oncotype": genes["CDK1"] + random.normal(size=90),
        "os_status": cohort.y["event"] * 1,
        "cause": cohort.y["event"] * random.choice([1, 1, 2], 90),
        "months_to_sequencing": 6 * years * random.random(90),
        **{f"os_{unit}": years * factor for unit, factor in (("years", 1), ("months", 12), ("days", 365.25))},
    }
    folder.mkdir(exist_ok=True)
    pd.DataFrame(clinical, ids).to_csv(folder / "patients.csv")
    genes.iloc[:, seed:].T.rename_axis("gene").to_csv(folder / "expr.csv")
    (genes.iloc[3:, :8] > 9).astype(int).rename_axis("id").to_csv(folder / "mut.csv")
    pd.DataFrame(random.lognormal(5, 1, (90, 12)), ids).add_prefix("miR-").to_csv(folder / "mirna.csv")
    (folder / "weights.csv").write_text("gene,weight\nPLK1,0.4\nBIRC5,0.2\nESR1,-0.3\n")


@pytest.mark.parametrize(
    ("page", "listing", "made"),
    [
        ("clinical-models", "study.yaml", "subsets/results.csv"),
        ("many-cohorts", "cohorts.yaml", "pooled/figures/pooled/transfer.png"),
        ("outcomes", None, "incidence.csv"),
    ],
)
def test_a_pages_commands_run(page, listing, made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, folder in enumerate([".", "emtab386", "gse51088", "tcga", "ours"]):
        write_study(Path(folder), seed)
    for language, block in re.findall(
        r"```(\w+)\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text("utf-8"), re.DOTALL
    ):
        if language == "yaml":
            Path(listing).write_text(block)
        for _, command, *arguments in map(
            shlex.split, block.replace("\\\n", " ").splitlines() if language == "sh" else ()
        ):
            brief = ["workers=0", "tracking=false"] if "splits=by_group" in arguments else BRIEF.get(command, [])
            assert main([command, *arguments, *brief]) == 0, arguments
    assert Path(made).exists()


def test_every_link_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8")) if anchor else ()
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings
            ], (page.name, anchor)
