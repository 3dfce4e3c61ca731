"""Upper bounds on the risk of a fitted classifier, valid with high probability."""

from sklearn_risk.bounds._certificate import Certificate
from sklearn_risk.bounds._certify import certify
from sklearn_risk.bounds._compare import Comparison, compare
from sklearn_risk.bounds._formulas import (
    binomial_bound,
    finite_class_bound,
    hoeffding_bound,
    sample_size,
    stability_bound,
    uniform_deviation,
    vc_bound,
)
from sklearn_risk.bounds._segments import SegmentCertificates, certify_segments
from sklearn_risk.bounds._training.margins import rademacher_complexity
from sklearn_risk.bounds._training.stability import stability_constant

__all__ = [
    "Certificate",
    "Comparison",
    "SegmentCertificates",
    "binomial_bound",
    "certify",
    "certify_segments",
    "compare",
    "finite_class_bound",
    "hoeffding_bound",
    "rademacher_complexity",
    "sample_size",
    "stability_bound",
    "stability_constant",
    "uniform_deviation",
    "vc_bound",
]
