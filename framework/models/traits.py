"""What the framework knows of a method: what it declares, never its name."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from coxbench.citations import Citation


@dataclass(frozen=True, kw_only=True)
class Traits:
    """A method's class sets `traits = Traits(...)` where it differs from these defaults.

    uses_genes: false for a model of the covariates alone.
    shrinks_clinical: its baseline without genes is then itself, and not the plain Cox model.
    bends: it gets a spline for every plain number among the covariates, and shrinks those itself.
    fence: unless `clip` is 0, its genes are also clipped this many interquartile ranges beyond their quartiles.
    takes_genes_as_given: its genes are neither clipped nor filtered, since its weights are not learned.
    of_genes: its parameters that mean nothing without genes, or on supergenes.
    own_folds: a study does not hand it the folds that the other methods share.
    by_block: a path method with one penalty, whose solver takes the genes' factors. Each block then gets its own.
    linear: it ends as one weight a gene, and so can be saved.
    pathways: it learns on supergenes.
    ablations: the settings that switch a part of a pathway model off.
    citations: its sentences in a report's methods.
    """

    uses_genes: bool = True
    shrinks_clinical: bool = False
    bends: bool = False
    fence: float | None = None
    takes_genes_as_given: bool = False
    of_genes: tuple[str, ...] = ()
    own_folds: bool = False
    by_block: bool = False
    linear: bool = True
    pathways: bool = False
    ablations: Mapping[str, object] = field(default_factory=dict)
    citations: tuple[Citation, ...] = ()
