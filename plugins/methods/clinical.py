"""The model to beat."""

from coxbench.models.base import Method
from coxbench.models.model import Learned, Linear
from coxbench.models.training import Training


class Clinical(Method):
    """Ordinary Cox regression on the clinical covariates alone."""

    uses_genes = False

    def learn(self, training: Training) -> Learned:
        fit = training.whole.fit_without_genes()
        return Learned(Linear(fit.gamma, fit.beta()), separation=fit.separation)
