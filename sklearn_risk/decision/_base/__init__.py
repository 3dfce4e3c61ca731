"""What the rules share: the wrapped estimator, held-out rows and thresholds."""
