"""Bounds on the error of a linear model from the rows that it was trained on."""
