# %% [markdown]
# # A tour of the Python API
# Run it as a script, or cell by cell in an editor that knows `# %%`. It needs no download.

# %% A cohort is a table, an outcome and the names of the clinical columns.
from sklearn.model_selection import train_test_split
from sksurv.linear_model import CoxPHSurvivalAnalysis

import coxbench

cohort = coxbench.load_dataset("gse1992")
print(cohort.describe())

# %% A method is a scikit-learn estimator, which tunes itself on the rows that it is given.
X_train, X_test, y_train, y_test = train_test_split(cohort.X, cohort.y, random_state=0, stratify=cohort.y["event"])
model = coxbench.make_method("ridge", clinical=cohort.clinical).fit(X_train, y_train)
risk = model.predict(X_test)
print(f"penalty {model.penalty_:.3g}, deviance {coxbench.score('deviance', y_test, risk):.2f}")

# %% Optuna can tune in place of the grid.
model = coxbench.make_method("lasso", clinical=cohort.clinical, tuner="optuna", trials=15).fit(X_train, y_train)
print(model.trials_.nlargest(3, "criterion"))

# %% One split says little. A study repeats the fit on many, and takes anyone's estimator beside ours.
methods = {
    "clinical": "clinical",
    "ridge": "ridge",
    "elastic net": coxbench.make_method("elastic_net", l1_ratio=0.2),
    "shrunken clinical": coxbench.as_method(CoxPHSurvivalAnalysis(alpha=10.0)).set_params(covariates="clinical"),
}
results = coxbench.run_study(cohort, methods, splits=10)
print(results.groupby("label")[["deviance", "cindex"]].median().round(2))

# %% Do the genes add anything?
print(coxbench.compare(results))
