"""The record of a study, of which everything else is a view."""
