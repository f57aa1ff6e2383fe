"""Third parties' estimators as methods."""
