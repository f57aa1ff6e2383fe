import numpy as np
import pandas as pd
import pytest

import coxbench


@pytest.fixture
def tables():
    """Expression (patients × genes) and a clinical table in another row order."""
    random = np.random.default_rng(0)
    ids = [f"{number:03}" for number in range(5, 45)]
    genes = [f"GENE{number}" for number in range(60)]
    expression = pd.DataFrame(random.normal(3, 2, (40, 60)).round(4), pd.Index(ids, name="id"), genes)
    clinical = pd.DataFrame(
        {
            "id": ids,
            "os_months": random.exponential(40, 40).round(1),
            "status": random.integers(2, size=40),
            "age": random.normal(60, 9, 40).round(1),
            "grade": random.choice(["bas", "élevé", "très élevé"], 40),
        }
    )
    return expression, clinical.sample(frac=1, random_state=0, ignore_index=True)


@pytest.fixture
def roles():
    return {"time": "os_months", "event": "status", "covariates": ["age", "grade"]}


@pytest.fixture
def build(tables, roles):
    """A cohort from the two tables, with either replaced, or with clinical `columns` set."""

    def cohort(expression=tables[0], clinical=tables[1], columns=(), **options):
        clinical = None if clinical is None else clinical.assign(**dict(columns))
        return coxbench.Cohort.from_frames(expression, clinical, **(roles | options))

    return cohort


@pytest.fixture
def load(tables, roles, tmp_path):
    """A cohort from files with the given contents; by default, the two tables as plain CSV."""
    folder = tmp_path / "données (copy 2) [final]"
    folder.mkdir()

    def cohort(expression=None, clinical=None, **options):
        contents = {
            "expression": tables[0].to_csv() if expression is None else expression,
            "clinical": tables[1].to_csv(index=False) if clinical is None else clinical,
        }
        for name, content in contents.items():
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return coxbench.load_dataset("files", **{name: folder / name for name in contents}, **(roles | options))

    return cohort
