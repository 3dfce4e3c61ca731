"""Estimates of the error, diagnosis of a fit, and model choice by a risk bound."""

from sklearn_risk.model_selection._diagnose import diagnose
from sklearn_risk.model_selection._diagnosis import Diagnosis
from sklearn_risk.model_selection._estimate import RiskEstimate, estimate_risk
from sklearn_risk.model_selection._structural import StructuralRiskSearch

__all__ = [
    "Diagnosis",
    "RiskEstimate",
    "StructuralRiskSearch",
    "diagnose",
    "estimate_risk",
]
