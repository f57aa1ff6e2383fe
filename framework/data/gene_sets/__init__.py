"""Gene sets, and the table by which gene ids are matched."""

from coxbench.data.gene_sets.collections import GeneSets, load_gene_sets

__all__ = ["GeneSets", "load_gene_sets"]
