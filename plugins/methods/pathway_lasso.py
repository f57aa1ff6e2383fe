"""The lasso on pathways (Chen and Wang 2009)."""

from coxbench import PathwayModel
from coxbench.plugins.methods.lasso import Lasso


class PathwayLasso(PathwayModel):
    """The lasso on supergenes, one for each gene set."""

    preset = Lasso
