"""Weighted sums of losses, as functions of the rows' scores."""
