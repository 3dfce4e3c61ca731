"""Checked training data, and the models that are fitted to it."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sklearn_risk._data.matrix.rows import Rows
from sklearn_risk._solvers.design import Design
from sklearn_risk._solvers.targets import Target
from sklearn_risk._solvers.task import Solution, Task
from sklearn_risk._solvers.threads import in_parallel, numerics, stop_if_abandoned
from sklearn_risk._typing import Array, FloatArray
from sklearn_risk.linear._settings import Settings

# A path that is scored as it goes holds this many coefficients, or one model's.
_RUN_ENTRIES = 2**22
# How many solutions predict the next one of a path.
_HISTORY = 4
# Pairs of alpha and theta.
_History = list[tuple[float, FloatArray]]


class Model(NamedTuple):
    """The solutions for all targets at one alpha, in the user's units."""

    alpha: float
    coef: FloatArray
    intercept: FloatArray
    solutions: tuple[Solution, ...]

    @property
    def objective(self) -> float:
        return float(sum(solution.objective for solution in self.solutions))

    @property
    def risk(self) -> float:
        return float(sum(solution.risk for solution in self.solutions))

    @property
    def dual_gap(self) -> float:
        return float(sum(solution.gap for solution in self.solutions))

    @property
    def n_iter(self) -> int:
        return max(solution.n_iter for solution in self.solutions)

    def without_coefficients(self) -> "Model":
        """Return what `warn_of_shortfalls` needs, which takes no room."""
        none = np.empty(0)
        solutions = tuple(s._replace(theta=none) for s in self.solutions)
        return Model(self.alpha, none, none, solutions)


@dataclass
class Training:
    """Samples, and one target for each problem to be solved on them."""

    settings: Settings
    samples: Rows
    targets: list[Target]
    n_entries: int
    # The labels that have weight, and all labels.
    classes: Array = field(default_factory=lambda: np.empty(0))
    labels: Array = field(default_factory=lambda: np.empty(0))
    has_equal_weights: bool = False
    # What was subtracted from a regression's y.
    y_offset: float = 0.0
    # Which of a classifier's rows in memory are in the samples.
    has_weight: Array | None = None

    def __post_init__(self) -> None:
        self._designs: dict[bool, Design] = {}

    @property
    def n_models(self) -> int:
        """The number of rows of coefficients."""
        return len(self.targets) * self.targets[0].n_outputs

    @property
    def is_learnt(self) -> Array:
        """Which of the labels have weight."""
        classes = set(self.classes.tolist())
        return np.array([label in classes for label in self.labels.tolist()])

    @property
    def n_coefficients(self) -> int:
        return self.n_models * len(self.settings.shape.factors)

    @property
    def path_entries(self) -> int:
        """How many numbers `path` holds: its history, and a run in two forms."""
        return (_HISTORY + 4) * self.n_coefficients + 2 * _RUN_ENTRIES

    def labelled(self, label: str) -> "Training":
        """Return the same problems, with this added to their name in reports."""
        return replace(
            self, settings=replace(self.settings, name=self.settings.name + label)
        )

    def design(self, is_penalised: bool = True) -> Design:
        if is_penalised not in self._designs:
            free = self.settings.shape.factors * is_penalised == 0
            with numerics(self.n_entries):
                self._designs[is_penalised] = Design(self.samples, free)
        return self._designs[is_penalised]

    def task(self, target: Target, is_penalised: bool = True) -> Task:
        return Task(self.design(is_penalised), target, self.settings.shape)

    def fit(
        self,
        alphas: Iterable[float],
        start: tuple[FloatArray, FloatArray] | None = None,
        n_jobs: int | None = None,
        is_path: bool = False,
    ) -> list[Model]:
        """Fit at each alpha in turn, each from the last; the first from `start`."""
        alphas = list(alphas)
        starts: list[Any] = [None] * len(self.targets)
        if start is not None:
            design = self.design(alphas[0] > 0)
            theta = design.from_user(start[0], start[1] - self.y_offset)
            starts = [theta] if self.targets[0].n_outputs > 1 else list(theta)
        jobs: list[tuple] = [
            (k, alphas, theta, is_path, []) for k, theta in enumerate(starts)
        ]
        return self._models(alphas, jobs, n_jobs)

    def path(self, alphas: Iterable[float]) -> Iterator[Model]:
        """Yield the model at each alpha, holding only a short run of them at a time."""
        alphas = list(alphas)
        histories: list[_History] = [[] for _ in self.targets]
        length = max(_RUN_ENTRIES // self.n_coefficients, 1)
        for first in range(0, len(alphas), length):
            run = alphas[first : first + length]
            jobs = [(k, run, None, True, past) for k, past in enumerate(histories)]
            yield from self._models(run, jobs, 1)

    def _models(
        self, alphas: list[float], jobs: list[tuple], n_jobs: int | None
    ) -> list[Model]:
        designs = [self.design(alpha > 0) for alpha in alphas]
        by_target = in_parallel(self._follow, jobs, n_jobs, self.samples.in_memory)
        return list(map(self._model, alphas, designs, zip(*by_target, strict=True)))

    def _follow(
        self,
        index: int,
        alphas: list[float],
        theta: FloatArray | None,
        is_path: bool,
        history: _History,
    ) -> list[Solution]:
        """Solve one target at each alpha, and keep its `history` up to date."""
        settings, solutions = self.settings, []
        label = f", class {index + 1}/{len(self.targets)}" * (len(self.targets) > 1)
        with numerics(self.n_entries):
            task = self.task(self.targets[index], alphas[0] > 0)
            for alpha in alphas:
                stop_if_abandoned()
                if history and (history[-1][0] > 0) != (alpha > 0):
                    task, theta = self.task(task.target, alpha > 0), None
                    history.clear()
                heading = label + f", alpha={alpha:.3g}" * is_path
                limits = settings.tol, settings.budget(heading, 1 + is_path)
                if history:
                    solution = task.solve_next(alpha, history, *limits)
                else:
                    solution = task.solve(alpha, theta, *limits)
                history.append((alpha, solution.theta))
                del history[:-_HISTORY]
                solutions.append(solution)
                if settings.verbose:
                    print(
                        f"[{settings.name}{heading}] "
                        f"objective {solution.objective:.10g}, "
                        f"gap {solution.gap:.3g} after {solution.n_iter} iterations",
                        flush=True,
                    )
        return solutions

    def _model(
        self, alpha: float, design: Design, solutions: tuple[Solution, ...]
    ) -> Model:
        coef, intercept = design.to_user(np.vstack([s.theta for s in solutions]))
        if self.targets[0].n_outputs > 1:
            # Adding the same to every class changes nothing that is not penalised.
            coef[:, design.free] -= coef[:, design.free].mean(0)
            intercept -= intercept.mean()
        return Model(alpha, coef + 0.0, intercept + self.y_offset, solutions)


def warn_of_shortfalls(settings: Settings, models: list[Model]) -> None:
    """Warn, once for each kind, of fits that are not a proved minimiser."""
    fits = [(model.alpha, s) for model in models for s in model.solutions]
    if any(solution.is_separated for _, solution in fits):
        warnings.warn(
            "Unpenalised features separate the classes, wholly or in part. With such "
            "separation no minimiser exists: the model returned is finite and "
            "separates them, but its size is arbitrary. Penalise every feature, with "
            "alpha > 0.",
            ConvergenceWarning,
            stacklevel=3,
        )
    short = [(s.gap / s.objective, alpha, s) for alpha, s in fits if not s.converged]
    if not short:
        return
    relative_gap, alpha, worst = max(short, key=lambda fit: fit[0])
    if worst.n_iter >= settings.max_iter:
        cause = f"reached max_iter={settings.max_iter}; raise it, or raise alpha"
    else:
        cause = "could make no more progress; raise tol or alpha, or scale the features"
    unproved = " No dual point could be verified, so the lower bound is 0."
    warnings.warn(
        f"{settings.name} stopped at alpha={alpha:.3g} with a duality gap of "
        f"{relative_gap:.3g} times the objective, above tol={settings.tol:g}. It "
        f"{cause}.{unproved * bool(relative_gap >= 1)}",
        ConvergenceWarning,
        stacklevel=3,
    )
