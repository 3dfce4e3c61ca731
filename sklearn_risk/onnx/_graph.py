"""Expressions over matrices, which become ONNX nodes only if an output needs them."""

from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper

from sklearn_risk._typing import Array


class Node:
    """An operator on nodes, constants, and the names of existing tensors.

    Every value is a matrix with a row for each sample, in double precision if real.
    """

    __array_ufunc__ = None

    def __init__(self, operator: str, *inputs: Any, **attributes: Any) -> None:
        self.operator, self.inputs, self.attributes = operator, inputs, attributes

    def __add__(self, other: Any) -> "Node":
        return Node("Add", self, other)

    def __sub__(self, other: Any) -> "Node":
        return Node("Sub", self, other)

    def __mul__(self, other: Any) -> "Node":
        return Node("Mul", self, other)

    def __truediv__(self, other: Any) -> "Node":
        return Node("Div", self, other)

    def __matmul__(self, other: Any) -> "Node":
        return Node("MatMul", self, other)

    def __neg__(self) -> "Node":
        return Node("Neg", self)

    def __gt__(self, other: Any) -> "Node":
        return Node("Greater", self, other)

    def __lt__(self, other: Any) -> "Node":
        return Node("Less", self, other)

    def cast(self, to: int = TensorProto.DOUBLE) -> "Node":
        return Node("Cast", self, to=to)

    def reshape(self, *shape: int) -> "Node":
        return Node("Reshape", self, integers(shape))

    def columns(self, positions: Any) -> "Node":
        return Node("Gather", self, integers(positions), axis=1)

    def pick(self, positions: "Node") -> "Node":
        """Return, of each row, the entry at that row's position."""
        return Node("GatherElements", self, positions, axis=1)

    def argmax(self) -> "Node":
        return Node("ArgMax", self, axis=1)

    # ONNX's own reductions take their axes in a way that changed between opsets.
    def max(self) -> "Node":
        return self.pick(self.argmax())

    def sum(self, width: int) -> "Node":
        return self @ np.ones((width, 1))

    def clip(self, low: float, high: float) -> "Node":
        return Node("Min", Node("Max", self, float(low)), float(high))


def integers(values: Any) -> Array:
    """Return a constant of the type that ONNX indexes with."""
    return np.asarray(values, dtype=np.int64)


def where(condition: Node, chosen: Any, otherwise: Any) -> Node:
    """Return what `numpy.where` would."""
    return Node("Where", condition, chosen, otherwise)


def hstack(nodes: list[Node]) -> Node:
    """Return the matrices side by side."""
    return nodes[0] if len(nodes) == 1 else Node("Concat", *nodes, axis=1)


def read(*variables: Any) -> Node:
    """Return skl2onnx's variables, such as a frame's columns, as one real matrix."""
    return hstack([Node("Cast", v.full_name, to=TensorProto.DOUBLE) for v in variables])


def write(scope: Any, container: Any, variables: list[Any], nodes: list[Node]) -> None:
    """Add to skl2onnx's container whatever computes these variables."""
    names: dict[Node, str] = {}

    def add(node: Node, name: str) -> str:
        inputs = [emit(value) for value in node.inputs]
        title = scope.get_unique_operator_name(node.operator)
        container.add_node(node.operator, inputs, [name], name=title, **node.attributes)
        return name

    def emit(value: Any) -> str:
        if isinstance(value, str):
            return value
        if isinstance(value, Node):
            if value not in names:
                name = scope.get_unique_variable_name(value.operator.lower())
                names[value] = add(value, name)
            return names[value]
        name = scope.get_unique_variable_name("constant")
        # As a node, since skl2onnx copies an initializer number by number.
        return add(
            Node("Constant", value=numpy_helper.from_array(np.array(value))), name
        )

    for variable, node in zip(variables, nodes, strict=True):
        add(node, variable.full_name)
