"""The parsers, shape calculators and converters that skl2onnx calls."""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import TensorProto
from skl2onnx import update_registered_converter, update_registered_parser
from skl2onnx._parse import parse_sklearn, sklearn_parsers_map
from skl2onnx.common.data_types import (
    BooleanTensorType,
    DictionaryType,
    DoubleTensorType,
    FloatTensorType,
    Int64TensorType,
    SequenceType,
    StringTensorType,
)
from sklearn.base import is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils.validation import check_is_fitted

from sklearn_risk import decision, discriminant, linear, preprocessing
from sklearn_risk._data.wrappers import flatten_steps
from sklearn_risk._estimator import Estimator
from sklearn_risk.discriminant import LinearDiscriminant
from sklearn_risk.distributions import BayesClassifier
from sklearn_risk.linear._base import LinearClassifier, LinearModel
from sklearn_risk.model_selection import StructuralRiskSearch
from sklearn_risk.onnx._chain import Chain
from sklearn_risk.onnx._graph import Node, hstack, read, write
from sklearn_risk.onnx._models import (
    DISCRIMINANTS,
    PROBABILITIES,
    SCALERS,
    SCORES,
    is_multilabel,
    linear_scores,
    transform,
)
from sklearn_risk.onnx._rules import ABSTAINING, RULES
from sklearn_risk.ranking import PairwiseRanker

_CLASSIFIERS = (LinearClassifier, *DISCRIMINANTS, *RULES)
_OPTIONS = {"zipmap": [True, False], "raw_scores": [True, False]}
_LOWEST_OPSET = 13


def register() -> None:
    """Give every estimator a converter, or a refusal."""
    public = [
        getattr(module, name)
        for module in (decision, discriminant, linear, preprocessing)
        for name in module.__all__
    ]
    for cls in [*public, BayesClassifier, PairwiseRanker, StructuralRiskSearch]:
        if isinstance(cls, type) and issubclass(cls, Estimator):
            extra = {"transform": [True, False]} if cls is LinearDiscriminant else {}
            update_registered_converter(
                cls,
                _alias(cls),
                _shapes,
                _convert,
                parser=_parse,
                options=_OPTIONS | extra,
            )
    # skl2onnx lets a parser be replaced, but has no public way to get the old one.
    for cls in (ColumnTransformer, FeatureUnion, Pipeline):
        update_registered_parser(cls, _telling_steps(sklearn_parsers_map[cls]))


def _alias(cls: type) -> str:
    return f"SklearnRisk{cls.__name__}"


def _telling_steps(parser: Callable[..., Any]) -> Callable[..., Any]:
    """Tell a discriminant when it is a step: skl2onnx takes it for a classifier."""

    def parse(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
        if isinstance(model, Pipeline):
            members = model.steps[:-1]
        else:
            is_union = isinstance(model, FeatureUnion)
            members = model.transformer_list if is_union else model.transformers_
        for member in members:
            _mark_steps(scope, flatten_steps(member[1]))
        return parser(scope, model, inputs, custom_parsers=custom_parsers)

    return parse


def _mark_steps(scope: Any, steps: list[Any]) -> None:
    for step in steps:
        if isinstance(step, LinearDiscriminant):
            scope.add_options(id(step), {"transform": True})


def _parse(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    """Declare what precedes our operator, the operator, and its outputs."""
    if not isinstance(model, (*_CLASSIFIERS, *SCALERS, LinearModel, PairwiseRanker)):
        part = "best_estimator_" if hasattr(model, "best_estimator_") else "estimator_"
        raise NotImplementedError(
            f"{type(model).__name__} cannot be exported to ONNX. The scalers, linear "
            "models, discriminants, and rules that threshold a score can"
            + (f", and so perhaps its {part}." if hasattr(model, part) else ".")
        )
    check_is_fitted(model)
    options = scope.get_options(model, {"zipmap": True})
    # As in NumPy, whole numbers give double precision.
    is_double = any(
        isinstance(v.type, DoubleTensorType | Int64TensorType) for v in inputs
    )
    real = DoubleTensorType if is_double else FloatTensorType
    outputs = {"variable": real()}
    if isinstance(model, _CLASSIFIERS) and not options.get("transform"):
        chain = _chain(model, options)
        _mark_steps(scope, chain.outer_steps)
        for step in chain.outer_steps:
            inputs = _parse_part(scope, step, inputs, custom_parsers)
        outputs = _classifier_outputs(chain, real, options["zipmap"])
    operator = scope.declare_local_operator(_alias(type(model)), model)
    operator.inputs = inputs
    for name, kind in outputs.items():
        operator.outputs.append(scope.declare_local_variable(name, kind))
    return operator.outputs


def _parse_part(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    """Parse a model whose outputs are not those of the graph."""
    outputs = parse_sklearn(scope, model, inputs, custom_parsers)
    for variable in outputs:
        variable.init_status(is_leaf=False)
    return outputs


def _chain(model: Any, options: dict[str, Any]) -> Chain:
    is_raw = options.get("raw_scores") or not hasattr(model, PROBABILITIES)
    return Chain(model, SCORES if is_raw else PROBABILITIES)


def _classifier_outputs(chain: Chain, real: type, zipmap: bool) -> dict[str, Any]:
    label = StringTensorType if chain.labels().dtype == object else Int64TensorType
    outputs = {"label": label()}
    if chain.method == SCORES:
        outputs["scores"] = real()
    elif zipmap and not is_multilabel(chain.model):
        mapping = DictionaryType(label([None]), FloatTensorType())
        outputs = {"output_label": label(), "output_probability": SequenceType(mapping)}
    else:
        outputs["probabilities"] = real()
    if isinstance(chain.classifier, ABSTAINING):
        outputs["rejected"] = BooleanTensorType()
    return outputs


def _shapes(operator: Any) -> None:
    model, outputs = operator.raw_operator, operator.outputs
    if len(outputs) > 1:
        n_labels = len(model.coef_) if is_multilabel(model) else None
        width = n_labels or len(model.classes_)
        shapes = [[None, width] if n_labels else [None], [None, width], [None]]
    elif is_regressor(model) or isinstance(model, PairwiseRanker):
        shapes = [[None, len(np.atleast_2d(model.coef_))]]
    else:
        shapes = [[None, len(model.get_feature_names_out())]]
    for output, shape in zip(outputs, shapes, strict=False):
        if not isinstance(output.type, SequenceType):
            output.type.shape = shape


def _convert(scope: Any, operator: Any, container: Any) -> None:
    model, inputs, outputs = operator.raw_operator, operator.inputs, operator.outputs
    if container.target_opset < _LOWEST_OPSET:
        raise NotImplementedError(
            f"{type(model).__name__} needs a target_opset of at least {_LOWEST_OPSET}; "
            f"got {container.target_opset}."
        )
    if len(outputs) > 1:
        # Pipelines leave options in the scope, and other wrappers in the container.
        chain = _chain(model, scope.get_options(model) | container.get_options(model))
        if chain.is_foreign:
            raw = {"raw_scores": True} if chain.model_method == SCORES else {}
            for holder in (scope, container):
                holder.add_options(id(chain.model), {"zipmap": False, **raw})
            inputs = _parse_part(scope, chain.model, list(inputs))
        nodes = _classifier_nodes(chain, inputs, outputs[1].type)
    elif is_regressor(model) or isinstance(model, PairwiseRanker):
        nodes = [_rounded(linear_scores(model, read(*inputs))[0], outputs[0].type)]
    else:
        nodes = [_rounded(transform(model, read(*inputs)), outputs[0].type)]
    write(scope, container, outputs, nodes[: len(outputs)])


def _classifier_nodes(chain: Chain, inputs: list[Any], kind: Any) -> list[Node]:
    response = chain.respond(inputs)
    values = response.values
    if response.width == 1:
        values = hstack([-values, values])  # skl2onnx's form of a binary score
    values = _rounded(values, kind)
    if isinstance(kind, SequenceType):
        classes = chain.labels()[: len(chain.classifier.classes_)]
        keys = f"classlabels_{'strings' if classes.dtype == object else 'int64s'}"
        named: dict[str, Any] = {keys: classes.tolist()}
        values = Node("ZipMap", values, op_domain="ai.onnx.ml", op_version=1, **named)
    rejected = [] if response.rejected is None else [response.rejected.reshape(-1)]
    return [chain.predicted(response), values, *rejected]


def _rounded(values: Node, kind: Any) -> Node:
    is_double = isinstance(kind, DoubleTensorType)
    return values.cast(TensorProto.DOUBLE if is_double else TensorProto.FLOAT)
