"""Whether new patients are on the training scale, and whether they are new."""
