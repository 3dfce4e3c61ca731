"""Alarms for a model in production, which stay valid however often one looks."""

from sklearn_risk.monitoring._drift import DriftMonitor
from sklearn_risk.monitoring._risk import RiskMonitor

__all__ = ["DriftMonitor", "RiskMonitor"]
