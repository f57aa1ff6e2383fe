# @package _global_
# Chen and Wang (2009): models of pathways against models of genes, with ablations and controls.
splits: 50
datasets: [wang, miller]
train_sizes: {wang: 190, miller: 156}
covariates: genomic
primary: pathway_spca
clip: 0  # the paper does not winsorise
metrics: [auc, r2, lrt_p, slope, deviance, cindex]

# The paper's shortcut: supergenes are built once for a training set, not again in each tuning fold.
method:
  nested: false

# `pathways: false` keeps the two models of genes as they are when pathways= names other gene sets.
models:
  # Table 1. The fit on the whole cohort gives Tables 3 and 4.
  - {label: Gene SPCA, method: spca, pathways: false}
  - {label: Pathway SPCA, method: pathway_spca, whole_cohort: true}
  - {label: Gene lasso, method: lasso, pathways: false}
  - {label: Pathway lasso, method: pathway_lasso}
  # Table 2
  - {label: "Pathway SPCA, no gene screening", method: pathway_spca, screen_genes: false}
  - {label: "Pathway SPCA, no supergene screening", method: pathway_spca, threshold: 0}
  - {label: "Pathway SPCA, no clusters", method: pathway_spca, clusters: false}
  # Not in the paper: sets of the same sizes with random members.
  - {label: "Pathway SPCA, shuffled sets", method: pathway_spca, shuffle: true}
  - {label: "Pathway lasso, shuffled sets", method: pathway_lasso, shuffle: true}
