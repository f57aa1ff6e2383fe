"""Built-in datasets, registered as strings so that listing them imports none."""

from coxbench import hookimpl
from coxbench.extend import Register

_DATASETS = {
    "breast": ("breast:breast", "Breast cancer, overall survival: 295 patients, 4,919 genes (van de Vijver 2002)."),
    "dlbcl": (
        "dlbcl:dlbcl",
        "Lymphoma, overall survival: 222 patients with an IPI group, 7,399 genes (Rosenwald 2002).",
    ),
    "neuroblastoma": (
        "neuroblastoma:neuroblastoma",
        "Neuroblastoma, overall survival: 362 patients, 9,978 genes (Oberthür 2008).",
    ),
    "gse1992": (
        "gse1992:gse1992",
        "Breast cancer, relapse-free survival: 15,528 genes by symbol (Hu 2006). Needs no download.",
    ),
    "survset": ("survset:survset", "A data set of the SurvSet package, by `name`. Needs no download."),
    "geo": ("geo:geo", "A GEO series, by accession or from its series matrix file."),
    "wang": ("wang:wang", "Breast cancer, time to relapse: 286 patients, 22,283 probes (Wang 2005, GSE2034)."),
    "miller": (
        "miller:miller",
        "Breast cancer, disease-specific survival: 236 patients, 22,283 probes (Miller 2005, GSE3494).",
    ),
    "pooled": ("pooled:pooled", "Several cohorts as one, with the genes and covariates that they share."),
    "files": ("files:files", "Your own expression and clinical tables, joined by patient id."),
}


@hookimpl
def register_datasets(register: Register) -> None:
    for name, (place, about) in _DATASETS.items():
        register(name, f"{__name__}.{place}", about)
