"""Importing this module teaches skl2onnx to convert this package's estimators.

>>> import sklearn_risk.onnx
>>> from skl2onnx import to_onnx
>>> from sklearn.datasets import load_iris
>>> X, y = load_iris(return_X_y=True)
>>> exported = to_onnx(sklearn_risk.LinearDiscriminant().fit(X, y), X[:1])
>>> [output.name for output in exported.graph.output]
['output_label', 'output_probability']
"""

try:
    import skl2onnx  # noqa: F401
except ImportError as error:
    raise ImportError(
        "sklearn_risk.onnx needs skl2onnx, which comes with the extra 'onnx'. "
        'In a clone of the project, run: pip install ".[onnx]"'
    ) from error

from sklearn_risk.onnx._registration import register

__all__: list[str] = []

register()
