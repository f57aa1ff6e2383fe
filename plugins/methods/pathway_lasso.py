"""The lasso on pathways (Chen and Wang 2009)."""

from coxbench.models.estimator import parameters
from coxbench.models.pathways import PathwayMethod
from coxbench.plugins.methods.lasso import Lasso


@parameters
class PathwayLasso(PathwayMethod, Lasso):
    """The lasso on supergenes, one for each gene set."""
