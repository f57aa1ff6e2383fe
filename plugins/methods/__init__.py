"""Built-in methods, registered as strings so that listing them imports none."""

from coxbench import hookimpl
from coxbench.hookspecs import Register

_METHODS: dict[str, str] = {
    "clinical": "Clinical",
    "univariate": "Univariate",
    "pcr": "PCR",
    "spcr": "SupervisedPCR",
    "pls": "PLS",
    "spls": "SupervisedPLS",
    "ridge": "Ridge",
    "lasso": "Lasso",
    "spca": "SupervisedPCA",
    "pathway_spca": "PathwaySPCA",
    "pathway_lasso": "PathwayLasso",
    "elastic_net": "ElasticNet",
    "forest": "Forest",
    "boosting": "Boosting",
    "bayes_ridge": "BayesRidge",
}


@hookimpl
def register_methods(register: Register) -> None:
    for name, attribute in _METHODS.items():
        register(name, f"{__name__}.{name}:{attribute}")
