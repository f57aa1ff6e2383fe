"""Supervised PCA on pathways (Chen and Wang 2009)."""

from coxbench.models.estimator import parameters
from coxbench.models.pathways import PathwayMethod
from coxbench.plugins.methods.spca import SupervisedPCA


@parameters
class PathwaySPCA(PathwayMethod, SupervisedPCA):
    """Supervised PCA on supergenes, one for each gene set."""
