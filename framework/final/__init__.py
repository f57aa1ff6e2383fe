"""A final model: fitted on a whole cohort, saved, applied to new patients and validated on them."""
