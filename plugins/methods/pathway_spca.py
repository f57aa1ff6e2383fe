"""Supervised PCA on pathways (Chen and Wang 2009)."""

from coxbench import PathwayModel
from coxbench.plugins.methods.spca import SupervisedPCA


class PathwaySPCA(PathwayModel):
    """Supervised PCA on supergenes, one for each gene set."""

    preset = SupervisedPCA
