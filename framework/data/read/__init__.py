"""From a user's tables to a cohort: the join, the outcome, the covariates and the expression."""
