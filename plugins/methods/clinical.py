"""The model to beat."""

from coxbench.extend import Learned, Linear, Method, Training, Traits


class Clinical(Method):
    """Ordinary Cox regression on the clinical covariates alone."""

    traits = Traits(uses_genes=False)

    def learn(self, training: Training) -> Learned:
        fit = training.whole.fit_without_genes()
        return Learned(Linear(fit.gamma, fit.beta()), separation=fit.separation)
