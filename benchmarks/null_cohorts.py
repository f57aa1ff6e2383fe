"""Cohorts whose genes add nothing, in the ways that could fool a test. Outcomes are always simulated.

Real genes are 1,000 of those of `breast`, `dlbcl` or `gse1992` in turn, in up to 150 of their patients.
"""

from functools import cache

import numpy as np
import pandas as pd

import coxbench

SETTINGS = [
    "genes follow the covariates",
    "curved age effect",
    "rare levels",
    "censoring follows genes",
    "hazards not proportional",
    "sites under strata",
    "sites under group",
    "repeated samples under group",
    "long tails",
    "20 events",
    "tied times, missing values",
    "no covariates",
    "a count with many zeros",
    "genes stand in for an imputed stage",
]


@cache
def real_genes(name: str) -> np.ndarray:
    cohort = coxbench.load_dataset(name)
    return cohort.X[cohort.genes].to_numpy()


def _genes(is_real: bool, seed: int, random: np.random.Generator) -> np.ndarray:
    if not is_real:
        return random.normal(size=(150, 10)).repeat(30, axis=1) + random.normal(size=(150, 300))
    values = real_genes(("breast", "dlbcl", "gse1992")[seed % 3])
    values = values[random.permutation(len(values))[:150]][:, random.permutation(values.shape[1])[:1000]]
    return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-9)


def null_cohort(setting: str, is_real: bool, seed: int) -> coxbench.Cohort:
    random = np.random.default_rng([seed, SETTINGS.index(setting), is_real])
    genes = _genes(is_real, seed, random)
    patients, count = genes.shape
    # The covariates follow the genes' leading components, so the genes predict on their own.
    factors = np.linalg.eigh(genes @ genes.T)[1][:, :-4:-1].T * np.sqrt(patients)
    age = 0.7 * factors[0] + 0.7 * random.normal(size=patients)
    grade = np.digitize(0.7 * factors[1] + 0.7 * random.normal(size=patients), [-0.8, 0.4])
    clinical = {"age": 60 + 10 * age, "grade": pd.Categorical(grade)}
    risk, censoring_risk, power, labels = 0.6 * age + 0.6 * (grade - 1), np.zeros(patients), 1.0, {}

    def mark(trait: np.ndarray, share: float = 0.1) -> None:
        genes[:] += np.outer(trait, random.normal(size=count) * (random.random(count) < share))

    if setting == "curved age effect":
        risk += 0.5 * (age**2 - 1)
        mark(0.7 * age**2)
    elif setting == "rare levels":
        stage = random.permutation(np.repeat([0, 1, 2, 3], [patients - 11, 6, 3, 2]))
        clinical["stage"], risk = pd.Categorical(stage), risk + np.array([0, -2.5, 1.5, 2])[stage]
        for level in (1, 2, 3):
            mark(3.0 * (stage == level))
    elif setting == "censoring follows genes":
        censoring_risk = 0.8 * factors[2] + 0.5 * factors[0]
    elif setting == "hazards not proportional":
        power = np.exp(0.5 * (grade - 1) + 0.25 * age.clip(-2, 2))
    elif setting.startswith("sites"):
        site = random.integers(5, size=patients)
        labels, risk = {"stratum" if "strata" in setting else "group": site}, risk + random.normal(size=5)[site]
        censoring_risk = random.normal(0, 0.5, 5)[site]
        for level in range(5):
            mark(1.0 * (site == level), 0.5)
    elif setting == "long tails":
        genes[:] = np.exp(1.5 * genes.clip(-8, 8)) * (random.random(genes.shape) < random.uniform(0.02, 2, count))
    elif setting == "a count with many zeros":
        clinical["nodes"] = nodes = (random.random(patients) < 0.5) * random.geometric(0.2, patients)
        risk += (nodes > 0) - 0.5
        mark(2.0 * (nodes > 0))
    elif "imputed" in setting:  # older patients lack it more often
        stage = np.digitize(0.9 * factors[2] + 0.4 * random.normal(size=patients), [-0.7, 0, 0.7])
        gaps, risk = random.random(patients) < 0.3 + 0.2 * np.tanh(age), risk + 0.8 * (stage - 1.5)
        clinical["stage"] = pd.Categorical(np.where(gaps, None, stage.astype(str)))
    elif setting == "no covariates":
        clinical, risk = {}, np.zeros(patients)
    time = 8 * random.exponential(np.exp(-risk)) ** power
    censoring = np.minimum(random.exponential(15 * np.exp(-censoring_risk)), random.uniform(4, 16, patients))
    if setting == "20 events":
        censoring = np.minimum(censoring, np.sort(time[time <= censoring])[19])
    event, time, rows = time <= censoring, np.minimum(time, censoring), np.arange(patients)
    if setting == "tied times, missing values":
        time, genes[random.random(genes.shape) < 0.15 * (1 + np.tanh(age))[:, None]] = np.ceil(time), np.nan
    elif setting == "repeated samples under group":
        rows = rows[:100].repeat(random.integers(1, 4, 100))
        labels = {"group": rows}
    X = pd.DataFrame(genes[rows] + 0.3 * ("repeated" in setting) * random.normal(size=(len(rows), count))).add_prefix(
        "g"
    )
    X = X.assign(**{name: column[rows] for name, column in clinical.items()}).rename(index="P{:03}".format)
    y = coxbench.make_outcome(event[rows], time[rows], **labels)
    return coxbench.Cohort(X, y, list(clinical), impute="imputed" in setting)
