"""Cox models averaged over their priors."""
