"""What a fitted linear model says, and how far to trust it."""

from sklearn_risk.inspection._coefficients import coefficient_table
from sklearn_risk.inspection._table import CoefficientTable

__all__ = ["CoefficientTable", "coefficient_table"]
