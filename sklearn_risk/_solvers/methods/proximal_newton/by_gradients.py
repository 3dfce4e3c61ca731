"""Minimising a quadratic model plus any penalty that has a proximal step."""

import numpy as np

from sklearn_risk._solvers.linalg.solvers import Operator
from sklearn_risk._solvers.problem.penalties.base import Penalty
from sklearn_risk._typing import FloatArray

_MAX_STEPS = 2000


def minimise_by_gradients(
    hessian: Operator,
    diagonal: FloatArray,
    gradient: FloatArray,
    theta: FloatArray,
    penalty: Penalty,
    accuracy: float,
) -> FloatArray:
    """Return the minimiser of the model at theta.

    These are accelerated proximal gradient steps (FISTA), scaled by the `diagonal` of
    the Hessian. They halve when too long, and restart when the momentum misleads.
    """
    steps = 1 / np.maximum(diagonal, 1e-100)
    x, slope, ahead, slope_ahead = theta, gradient, theta, gradient
    goal, age = None, 0
    for _ in range(_MAX_STEPS):
        new = penalty.prox(ahead - steps * slope_ahead, steps)
        move = new - ahead
        scaled, image = move / steps, hessian(move)
        size = float(np.vdot(move, scaled))
        if np.vdot(move, image) > size * (1 + 1e-9):
            steps = steps / 2
            continue
        new_slope, stride = slope_ahead + image, new - x
        age = 0 if np.vdot(scaled, stride) < 0 else age + 1
        momentum = age / (age + 3)
        ahead = new + momentum * stride
        slope_ahead = new_slope + momentum * (new_slope - slope)
        x, slope, goal = new, new_slope, goal or accuracy**2 * size
        if not size > goal:
            break
    return x
