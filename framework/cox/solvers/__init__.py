"""Paths of penalised and reduced Cox models, for all the folds of a training set."""
