"""One target at a sequence of alphas."""
