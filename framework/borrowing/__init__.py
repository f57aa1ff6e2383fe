"""What other cohorts, models and tables know of a cohort's genes."""
