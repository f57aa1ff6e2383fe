"""How a method or a metric describes itself in a report's methods paragraph."""

from typing import NamedTuple


class Citation(NamedTuple):
    """A `sentence` without its full stop, and the `paper` that it cites. `{names}` stands for those who share it."""

    sentence: str
    paper: str = ""


CROSS_VALIDATED = Citation(
    "Unless it was fixed, the complexity of {names} was chosen by cross-validated partial likelihood",
    "Verweij PJM, van Houwelingen HC (1993). Cross-validation in survival analysis. "
    "Statistics in Medicine 12:2305–2314.",
)
BAIR = Citation(
    "Supervised principal components had their threshold chosen by a cross-validated likelihood ratio",
    "Bair E, Tibshirani R (2004). Semi-supervised methods to predict patient survival from gene expression data. "
    "PLoS Biology 2:e108.",
)
CHEN_AND_WANG = Citation(
    "Pathway models replaced the genes of each gene set by one supergene",
    "Chen X, Wang L (2009). Integrating biological knowledge with gene expression profiles for survival prediction of "
    "cancer. Journal of Computational Biology 16:265–278.",
)
SHORTCUT = Citation(
    "Models with nested=false built their supergenes once for each training set, as that paper did, which flatters "
    "their tuning but not their test scores"
)
