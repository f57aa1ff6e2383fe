"""Several cohorts: the genes, covariates and patients that they have in common."""
