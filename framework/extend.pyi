from .borrowing.loans import Loan, loans_from
from .citations import BAIR, Citation
from .cox.algebra import Floats, kernel, scatter
from .cox.bayes.averaging import Average, average
from .cox.bayes.priors import ClinicalPrior
from .cox.cores import each
from .cox.fold import Fold, FoldFit
from .cox.genes import Genes
from .cox.likelihood import log_likelihood
from .cox.newton import fit_cox
from .cox.risk_sets import TIES, RiskSets
from .cox.solvers.components import Components, RankedGenes
from .cox.solvers.lasso_path import LassoPath, largest_penalty
from .cox.solvers.ridge_path import RidgePath
from .cox.solvers.supervised import (
    FEWEST_GENES,
    HELD_OUT_FOLDS,
    REPEATS,
    HeldOut,
    count_above,
    moderated_scores,
    threshold_grid,
)
from .data.cohort import load_cohorts
from .data.gene_sets.weights import Weights, match_weights, read_weights
from .data.outcome import competing_of, entries_of
from .data.read.from_files import File, block_tables, read_tables
from .data.read.options import Choices, Names, listed
from .data.schema import Recipe
from .data.sources.downloads import fetch, git_blob, sha256
from .data.sources.geo_records import Source
from .data.sources.geo_series import geo_cohort
from .data.sources.published import published_cohort
from .data.sources.survset_tables import EXPRESSION_SETS, read_survset, survset_genes
from .data.text.tables import read_table
from .data.units import time_factor
from .errors import some
from .hookspecs import Register
from .metrics import Value, roc_curves
from .metrics.horizons import Horizons, at_horizons, chosen_times
from .metrics.survival_curves import censoring_by_stratum, inverse, weighted_mean
from .models.fitted import Learned, Linear
from .models.folds import IndexPair
from .models.method import Method
from .models.parameters import parameters
from .models.training import Training
from .models.traits import Traits
from .models.tuning.component_path import ComponentPath, count_axis, leader_of, ranked_genes, share_axis
from .models.tuning.grid import Axis, Criterion, CrossValidatedLikelihood, ModelPath, judge
from .models.tuning.path_method import (
    Amount,
    Count,
    Kind,
    PathMethod,
    solver_tolerance,
)

__all__ = [
    "BAIR",
    "EXPRESSION_SETS",
    "FEWEST_GENES",
    "HELD_OUT_FOLDS",
    "REPEATS",
    "TIES",
    "Amount",
    "Average",
    "Axis",
    "Choices",
    "Citation",
    "ClinicalPrior",
    "ComponentPath",
    "Components",
    "Count",
    "Criterion",
    "CrossValidatedLikelihood",
    "File",
    "Floats",
    "Fold",
    "FoldFit",
    "Genes",
    "HeldOut",
    "Horizons",
    "IndexPair",
    "Kind",
    "LassoPath",
    "Learned",
    "Linear",
    "Loan",
    "Method",
    "ModelPath",
    "Names",
    "PathMethod",
    "RankedGenes",
    "Recipe",
    "Register",
    "RidgePath",
    "RiskSets",
    "Source",
    "Training",
    "Traits",
    "Value",
    "Weights",
    "at_horizons",
    "average",
    "block_tables",
    "censoring_by_stratum",
    "chosen_times",
    "competing_of",
    "count_above",
    "count_axis",
    "each",
    "entries_of",
    "fetch",
    "fit_cox",
    "geo_cohort",
    "git_blob",
    "inverse",
    "judge",
    "kernel",
    "largest_penalty",
    "leader_of",
    "listed",
    "load_cohorts",
    "loans_from",
    "log_likelihood",
    "match_weights",
    "moderated_scores",
    "parameters",
    "published_cohort",
    "ranked_genes",
    "read_survset",
    "read_table",
    "read_tables",
    "read_weights",
    "roc_curves",
    "scatter",
    "sha256",
    "share_axis",
    "solver_tolerance",
    "some",
    "survset_genes",
    "threshold_grid",
    "time_factor",
    "weighted_mean",
]
