"""Built-in datasets, registered as strings so that listing them imports none."""

from coxbench import hookimpl
from coxbench.hookspecs import Register

_DATASETS: dict[str, str] = {
    "breast": "breast",
    "dlbcl": "dlbcl",
    "neuroblastoma": "neuroblastoma",
    "gse1992": "gse1992",
    "survset": "survset",
    "geo": "geo",
    "wang": "wang",
    "miller": "miller",
    "files": "files",
}


@hookimpl
def register_datasets(register: Register) -> None:
    for name, attribute in _DATASETS.items():
        register(name, f"{__name__}.{name}:{attribute}")
