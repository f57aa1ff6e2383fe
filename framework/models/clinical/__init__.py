"""From a table's covariates to the clinical variables of a model."""
