"""Built-in metrics, registered as strings so that listing them imports none."""

from coxbench import hookimpl
from coxbench.hookspecs import Register

_MODULES = {
    "deviance": "deviance",
    "explained": "deviance",
    "r2": "refit",
    "lrt_p": "refit",
    "slope": "refit",
    "auc": "auc",
    "auc_ipcw": "auc",
    "cindex": "concordance",
    "uno_c": "concordance",
    "brier": "brier",
}


@hookimpl
def register_metrics(register: Register) -> None:
    for name, module in _MODULES.items():
        register(name, f"{__name__}.{module}:{name.upper()}")
