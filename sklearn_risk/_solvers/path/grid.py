"""The range of alpha over which a model goes from empty to hardly penalised."""

import numpy as np

from sklearn_risk._solvers.path.task import Task
from sklearn_risk._solvers.problem.penalties.elastic_net import elastic_net
from sklearn_risk._solvers.proof.progress import Budget

# A model that lowers the empty model's risk by at most this share is nearly empty.
_NEARLY_EMPTY = 0.01
_MAX_TRIALS = 30


def strongest_alpha(task: Task) -> float:
    """Return the least alpha that empties the model, or one that nearly does."""
    penalty, (theta, risk) = task.design.penalty, task.empty_model
    u = task.problem(penalty).evaluate(theta).gradient
    u = u - task.layout.centre * u[..., -1:]
    norm = penalty.dual_norm(u * (penalty.scale > 0))
    if not (norm > 0 and risk > 0):
        return 0.0
    if penalty.degree > 1:
        # To first order, the model gains (norm**p / alpha) ** (1 / (p - 1)).
        ratio = np.float64(norm / (_NEARLY_EMPTY * risk))
        return float(norm * ratio ** (penalty.degree - 1))
    return _steepest_gain(task, norm) if task.kind.is_kinked else float(norm)


def _steepest_gain(task: Task, guess: float) -> float:
    """Return the most risk that a unit of norm can save, by Dinkelbach's iteration.

    A kinked risk has many subgradients, so no single one tells where the path starts.
    """
    norm, (empty, risk) = task.design.penalty, task.empty_model
    if norm.pieces:
        norm = elastic_net(norm.pieces.l1, 1.0, norm.pieces[2:])
    alpha, found = guess, None
    for trial in range(_MAX_TRIALS):
        fresh = Task(task.design, task.target)
        fresh.empty_model = task.empty_model
        solution = fresh.solve(norm.scaled(alpha), None, 1e-9, Budget(1000))
        if (size := norm(solution.theta) - norm(empty)) > 0:
            alpha = found = (risk - solution.risk) / size * (1 + 1e-8)
        elif found or trial == 5:
            break
        else:
            alpha /= 4
    return float(found or guess)


def weakest_alpha(task: Task, strongest: float) -> float:
    """Return an alpha at which a typical feature is hardly held back."""
    penalty, spread = task.design.penalty, np.sqrt(task.layout.variance)
    if not (counted := (penalty.scale > 0) & (spread > 0)).any():
        return 1e-4 * strongest
    p, n_counted = penalty.degree, np.count_nonzero(counted)
    typical = np.median((spread[counted] / task.unit / penalty.scale[counted]) ** p)
    weak = 1e-3 * task.constant_risk * typical * np.float64(1e-4 * n_counted) ** (p - 1)
    return float(np.clip(weak, 1e-16 ** max(p - 1, 1) * strongest, 1e-4 * strongest))
