"""Iterative refinement on the support, once rounding has stopped a descent.

With extreme rows or columns, no representable theta has a small gradient. The dual
point need not be a gradient, though: the one that a Newton step predicts is as good.
"""

import numpy as np

from sklearn_risk._solvers.linalg.hessian import Curved, Hessian
from sklearn_risk._solvers.linalg.newton_systems import NewtonSystems
from sklearn_risk._solvers.linalg.solvers import conjugate_gradients
from sklearn_risk._solvers.methods.base import Method, Solve
from sklearn_risk._solvers.problem.block import Scored
from sklearn_risk._solvers.problem.problem import Problem
from sklearn_risk._solvers.proof.duality import Guess
from sklearn_risk._solvers.proof.progress import Progress
from sklearn_risk._typing import FloatArray

_ROUNDS = 10
_CG_STEPS = 30


def _applies(problem: Problem) -> bool:
    kind = problem.kind
    return bool(problem.penalty.pieces) and kind.is_separable and not kind.is_kinked


def _run(progress: Progress, solve: Solve) -> None:
    problem, point = progress.problem, progress.point
    pieces, theta = problem.penalty.pieces, point.theta
    assert pieces
    is_active = pieces.is_off_kinks(theta)
    columns = np.flatnonzero(np.atleast_2d(is_active).any(0))
    layout = problem.layout.take(columns)
    systems = NewtonSystems(layout, problem.kind, problem.rows.in_memory)
    if not columns.size or systems.passes == np.inf:
        return
    hessian = Hessian.at(problem, point).on_columns(columns)
    # A class's zero in an active column is held there by a great stiffness.
    stiff = 1e20 * hessian.total * layout.mean_square
    diagonal = np.where(is_active[..., columns], pieces.l2[columns], stiff)
    precondition = systems.factor(hessian, diagonal)
    states = point.scored.map(_state)
    for _ in range(_ROUNDS):
        slope = (states.sum(_gradient) + pieces.gradient(theta)) * is_active
        step = np.zeros_like(theta)
        right = -slope[..., columns]
        step[..., columns] = conjugate_gradients(
            lambda x: hessian(x) + diagonal * x, right, precondition, 1e-8, _CG_STEPS
        )[0]
        theta, states = theta + step * is_active, states.map(_moved, step)
        progress.offer(problem.penalty.project(theta))
        progress.certify(states.map(_guess))
        if progress.converged:
            break
    progress.step(REFINEMENT.name)


REFINEMENT = Method("iterative refinement", _applies, _run)

_State = tuple[Curved, FloatArray]


def _state(scored: Scored) -> _State:
    return Curved.at(scored), scored.dual


def _gradient(state: _State) -> FloatArray:
    return state[0].block.matrix.rdot(state[1])


def _moved(state: _State, step: FloatArray) -> _State:
    curved, dual = state
    return curved, dual + curved.curvature.apply(curved.block.matrix.dot(step))


def _guess(state: _State) -> Guess:
    return Guess(state[0].block, state[0].block.risk.clip(state[1]))
