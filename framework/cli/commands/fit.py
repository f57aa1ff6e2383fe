"""`coxbench fit`: one method, tuned on the whole cohort, shown and saved."""

import logging
import shlex
from pathlib import Path

import pandas as pd

from coxbench.cli.asked_for import DEFAULT_DATASET, check_parameters, requests_of, with_scores
from coxbench.cli.config import compose
from coxbench.cli.model_files import dataset_of, path_of, protect_inputs, show, with_interval, write_tables
from coxbench.data.cohort import load_dataset
from coxbench.errors import CoxbenchError, some
from coxbench.final.fitting import FinalFit, fit_model
from coxbench.final.inspection import CLINICAL, FINAL, GENE_SCORE, PREVALIDATED
from coxbench.final.page.model_page import BEGINNING, model_report
from coxbench.final.page.pictures import hazard_curves
from coxbench.final.serving import log_model
from coxbench.final.storage import beside, check_model_path, save_model
from coxbench.report.style import rendered
from coxbench.writing import check_replaceable, write_files

log = logging.getLogger("coxbench")

_TABLES = {  # each with its header, by which an earlier one is known
    "weights": "gene,weight,weight_per_sd,mean(,low,high|,probes)?",
    "hazard_ratios": "fit,term,hazard_ratio,lower,upper,p",
    "hazard_curves": "fit,covariate,at,value,reference,hazard_ratio,lower,upper",
    "proportional_hazards": "term,chisq,df,p",
    "out_of_fold": "id,fold,risk,gene_score",
    "pathways": "set,description,correlation,weight,size,n_selected,genes,univariate_ranks(,is_cluster)?",
}
_HEADINGS = {FINAL: "in the model", CLINICAL: "without genes", PREVALIDATED: "beside the pre-validated score"}
_SHOWN = 10


def main(arguments: list[str]) -> int:
    config = compose(arguments, "fit")
    name, options = dataset_of(config) if config.get("dataset") else (DEFAULT_DATASET, {})
    path = path_of(config, "model")
    paths = {table: beside(path, f"{table}.csv") for table in _TABLES}
    protect_inputs([path, *paths.values()], options.values())
    check_model_path(path)
    for table, header in _TABLES.items():
        check_replaceable(paths[table], rf"{header}\r\n", "model")
    pictures = [beside(path, f"hazard_curves.{kind}") for kind in ("svg", "png")]
    for picture in pictures if not paths["hazard_curves"].exists() else ():  # ours come with that table
        check_replaceable(picture, "(?!)", "model")
    check_replaceable(page := beside(path, "report.html"), BEGINNING, "model")
    path.parent.mkdir(parents=True, exist_ok=True)  # a bad folder should fail before the fit
    check_parameters([config])
    request, *others = requests_of(config)
    if others:
        raise CoxbenchError("`coxbench fit` saves one model, so give one value of covariates.")
    cohort = load_dataset(name, **with_scores(name, options, [config]))
    log.info("%s", cohort.describe())
    fit = fit_model(cohort, request, folds=config["folds"], seed=config["seed"])
    save_model(fit.model, path)
    write_tables({file: getattr(fit, table) for table, file in paths.items()})
    write_tables(dict.fromkeys(pictures))
    if fit.hazard_curves is not None:
        write_files(path.parent, rendered(hazard_curves(fit.hazard_curves), pictures[0].stem))
    model_report(fit, page)
    _summarise(fit)
    written = [file.name for file in [*paths.values(), *pictures] if file.exists()]
    print(f"\nSaved {path}, and beside it {some(written, 9)}.")
    print(f"Report: {page}")
    print(f"To share the model, send {path.name} alone: {beside(path, 'fingerprint.json').name} holds patients' data.")
    if config["tracking"]["enabled"]:
        uri = _logged(fit, path_of(config, "output"))
        print(f"To serve it: mlflow models serve --env-manager local -m {shlex.quote(uri)}")
    return 0


def _logged(fit: FinalFit, output: Path) -> str:
    try:
        return log_model(fit.model, output)
    except Exception as error:  # MLflow lets through those of its database, and of the network
        raise CoxbenchError(f"The model is saved, but MLflow did not take it: {str(error)[:300]}") from error


def _summarise(fit: FinalFit) -> None:
    origin, genes = fit.model.origin, len(fit.weights)
    tuned = "".join(f", {name} {value:.4g}" for name, value in origin.complexity.items())
    print(f"\n{origin.label}, fitted on {origin.patients:,} patients: {genes:,} genes{tuned}")
    if len(ratios := fit.hazard_ratios):
        columns = {
            _HEADINGS[kind]: with_interval(rows.set_index("term"), "hazard_ratio")
            for kind, rows in ratios.groupby("fit", sort=False)
        }
        table = pd.concat(columns, axis=1).fillna("").rename(index={GENE_SCORE: f"{GENE_SCORE}, per SD"})
        show("Hazard ratios, with 95% intervals", table.reset_index())
        if (
            fit.estimator.traits.bends
            and fit.hazard_curves is None
            and any(t[0].knots for t in fit.model.risk_model.encoding.terms)
        ):
            print("  In the model a number's effect may bend, and its ratio is the mean slope. curved=[NAME] draws it.")
        if (ratios.loc[ratios["term"] == GENE_SCORE, "hazard_ratio"] < 1).any():
            print("  A gene score's ratio below 1 is no reversed effect: genes without signal often give one.")
    if genes:
        shown = fit.weights[["gene", "weight", "weight_per_sd"]].head(_SHOWN)
        show(f"Gene weights (log hazard ratios): the {len(shown)} largest of {genes:,}", shown)
    if genes and fit.pathways is not None:
        show("Leading pathways", fit.pathways[["set", "description", "correlation", "n_selected"]].head(_SHOWN))
    if len(tests := fit.proportional_hazards):
        show("Proportional hazards: a small p says that an effect changes with time", tests)
