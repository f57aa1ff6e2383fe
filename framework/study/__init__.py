"""A study: many models on the same splits of each cohort, run once, stored and tracked."""

DEFAULT_METHOD = "bayes_ridge"
PLAIN_COX = "clinical"  # the baseline of every method that leaves the covariates unshrunk
