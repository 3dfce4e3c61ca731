"""Linear models that come with a proof of optimality."""

from sklearn_risk.linear._classifier import SurrogateClassifier
from sklearn_risk.linear._cv import RegularizedRegressorCV, SurrogateClassifierCV
from sklearn_risk.linear._path import RegularizationPath, regularization_path
from sklearn_risk.linear._regressor import RegularizedRegressor

__all__ = [
    "RegularizationPath",
    "RegularizedRegressor",
    "RegularizedRegressorCV",
    "SurrogateClassifier",
    "SurrogateClassifierCV",
    "regularization_path",
]
