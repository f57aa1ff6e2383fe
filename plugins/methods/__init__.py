"""Built-in methods, registered as strings so that listing them imports none."""

from coxbench import hookimpl
from coxbench.extend import Register

_METHODS = {
    "clinical": ("clinical:Clinical", "Ordinary Cox regression on the clinical covariates alone."),
    "univariate": (
        "univariate:Univariate",
        "Cox regression on the genes with the best score tests, adjusted for the clinical covariates.",
    ),
    "pcr": ("pcr:PCR", "Cox regression on the first principal components of the genes."),
    "spcr": ("spcr:SupervisedPCR", "Principal components regression on the genes with the best adjusted score tests."),
    "pls": ("pls:PLS", "Cox regression on the gene components that covary most with the clinical model's residuals."),
    "spls": ("spls:SupervisedPLS", "Partial least squares on the genes with the best adjusted score tests."),
    "ridge": ("ridge:Ridge", "Uses all genes, and shrinks their weights towards 0."),
    "lasso": ("lasso:Lasso", "Picks a few genes, and shrinks their weights."),
    "spca": (
        "spca:SupervisedPCA",
        "Cox regression on the leading components of the genes whose moderated score passes a threshold.",
    ),
    "pathway_spca": ("pathway_spca:PathwaySPCA", "Supervised PCA on supergenes, one for each gene set."),
    "pathway_lasso": ("pathway_lasso:PathwayLasso", "The lasso on supergenes, one for each gene set."),
    "elastic_net": (
        "elastic_net:ElasticNet",
        "The lasso mixed with ridge, so that correlated genes are kept together.",
    ),
    "forest": (
        "forest:Forest",
        "scikit-survival's random survival forest, on the covariates and the best screened genes.",
    ),
    "boosting": (
        "boosting:Boosting",
        "scikit-survival's gradient-boosted trees, on the covariates and the best screened genes.",
    ),
    "signature": ("signature:Signature", "Cox regression on the covariates and one given score."),
    "bayes_ridge": (
        "bayes_ridge:BayesRidge",
        "Uses all genes, averages over how far to shrink them, and shrinks the clinical effects too.",
    ),
}


@hookimpl
def register_methods(register: Register) -> None:
    for name, (place, about) in _METHODS.items():
        register(name, f"{__name__}.{place}", about)
