"""Published cohorts: downloads, GEO and SurvSet."""
