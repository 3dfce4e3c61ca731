"""The linear models that choose their own alpha."""

from sklearn_risk.linear._cv.classifier import SurrogateClassifierCV
from sklearn_risk.linear._cv.regressor import RegularizedRegressorCV

__all__ = ["RegularizedRegressorCV", "SurrogateClassifierCV"]
