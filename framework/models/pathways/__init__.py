"""The pathway step of Chen and Wang (2009): genes become one supergene for each gene set."""
