"""Built-in metrics, registered as strings so that listing them imports none."""

from coxbench import hookimpl
from coxbench.extend import Register

_METRICS = {
    "deviance": (
        "deviance:DEVIANCE",
        "Difference in deviance from the null model, −2(l(η) − l(0)). Negative is better than no model.",
    ),
    "explained": ("deviance:EXPLAINED", "Explained variation, 1 − exp(deviance/m). Negative is worse than no model."),
    "r2": ("refit:R2", "R² of a Cox model refitted to the score, 1 − exp(−LRT/m)."),
    "lrt_p": ("refit:LRT_P", "P-value of the likelihood-ratio test of a Cox model refitted to the score."),
    "slope": (
        "refit:SLOPE",
        "Calibration slope, the score's refitted coefficient: 1 is calibrated and negative is reversed.",
    ),
    "auc": ("auc:AUC", "Heagerty's nearest-neighbour AUC at each horizon."),
    "auc_ipcw": ("auc:AUC_IPCW", "The censoring-weighted AUC at each horizon."),
    "cindex": ("concordance:CINDEX", "Harrell's concordance index."),
    "uno_c": (
        "concordance:UNO_C",
        "Uno's censoring-weighted concordance index, over the events before the last horizon.",
    ),
    "brier": ("brier:BRIER", "Brier score, averaged from the first horizon to the last."),
    "brier_at": ("brier:BRIER_AT", "Brier score at each horizon."),
}


@hookimpl
def register_metrics(register: Register) -> None:
    for name, (place, about) in _METRICS.items():
        register(name, f"{__name__}.{place}", about)
