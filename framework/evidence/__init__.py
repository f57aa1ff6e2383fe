"""Do the genes carry information beyond the covariates? One resampling test, on all patients."""
