"""The true risks of a fitted model on a known problem."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_risk._data.wrappers import refuse_several_labels
from sklearn_risk._typing import Array, FloatArray
from sklearn_risk.distributions._affine import find_affine_score
from sklearn_risk.distributions._bayes_risks import BayesRisks, mean_entropy
from sklearn_risk.losses import Loss, get_loss

_N_PROBES = 512


@dataclass(frozen=True)
class RiskDecomposition:
    """A model's 0-1 risk as the sum of three parts.

    Attributes
    ----------
    bayes : float
        The Bayes risk: noise that no rule avoids.
    approximation : float
        The risk of the best linear rule, less the Bayes risk. More data does not
        shrink it.
    estimation : float
        The model's risk, less that of the best linear rule. It is negative for a
        nonlinear model that beats every linear rule.

    Examples
    --------
    >>> from sklearn_risk.distributions import RiskDecomposition
    >>> RiskDecomposition(bayes=0.125, approximation=0.25, estimation=0.0).risk
    0.375
    """

    bayes: float
    approximation: float
    estimation: float

    @property
    def risk(self) -> float:
        """The model's risk: the sum of the parts."""
        return self.bayes + self.approximation + self.estimation


class Distribution(BayesRisks):
    """A known problem, against which fitted models are measured."""

    @abstractmethod
    def _approximation_error(self) -> float:
        """Return the excess risk of the best linear rule."""

    def risk(self, model: Any, *, loss: str | Loss | None = None) -> float:
        """Return the true risk of a fitted model.

        Parameters
        ----------
        model : classifier
            Any model or pipeline fitted on this problem's features and labels.
        loss : str or Loss, default=None
            None gives the probability that `predict` is wrong. A loss gives its
            mean on the margins of `decision_function`, for two classes.

        Returns
        -------
        float
            The risk.
        """
        if (exact := self._linear_risk(model, loss)) is not None:
            return exact
        # The excess varies less over the nodes than the risk does.
        risk = self.bayes_risk(loss=loss) + self._excess_at_nodes(model, loss)
        return min(risk, 1.0) if loss is None else risk

    def excess_risk(self, model: Any, *, loss: str | Loss | None = None) -> float:
        """Return the true risk of a fitted model, less the Bayes risk.

        Parameters
        ----------
        model : classifier
            Any model or pipeline fitted on this problem's features and labels.
        loss : str or Loss, default=None
            As in `risk`; it applies to both terms.

        Returns
        -------
        float
            The excess risk, which is never negative.
        """
        if (exact := self._linear_risk(model, loss)) is not None:
            return max(exact - self.bayes_risk(loss=loss), 0.0)
        return self._excess_at_nodes(model, loss)

    def plug_in_bound(self, model: Any) -> float:
        """Return a bound on the excess risk of the argmax of `predict_proba`.

        Parameters
        ----------
        model : classifier
            A fitted model with `predict_proba`.

        Returns
        -------
        float
            ``2 E|estimated η - η|`` for two classes. In general, the mean of the
            absolute errors summed over the classes.
        """
        predict_proba = _require_method(model, "predict_proba", "plug_in_bound")
        columns = self._classes_of(model)
        errors = np.exp(self._node_log_posterior)
        errors[:, columns] -= self._at_nodes(predict_proba)
        return float(self._node_weights() @ np.abs(errors).sum(axis=1))

    def decompose(self, model: Any) -> RiskDecomposition:
        """Split a model's 0-1 risk into noise, approximation and estimation error.

        The class of reference is all linear rules on the features. Where the Bayes
        rule is not linear, the best of them is found by numerical search; should
        that miss it, the approximation error is overstated.

        Parameters
        ----------
        model : classifier
            Any model or pipeline fitted on this problem's features and labels.

        Returns
        -------
        RiskDecomposition
            With `bayes`, `approximation` and `estimation`.
        """
        excess = self.excess_risk(model)
        approximation = self._approximation_error()
        return RiskDecomposition(
            self.bayes_risk(), approximation, excess - approximation
        )

    def _classes_of(self, model: Any) -> Array:
        refuse_several_labels(type(self).__name__, model, self._centre[None], 1)
        return self._check_labels(getattr(model, "classes_", []), "The model has")

    def _linear_risk(self, model: Any, loss: str | Loss | None) -> float | None:
        """Return the exact risk of a binary linear model, and None for any other."""
        if loss is None:
            _require_method(model, "predict", "The 0-1 risk")
        else:
            self._require_binary("loss")
            _require_method(model, "decision_function", "A surrogate risk")
        self._classes_of(model)
        if self.n_classes != 2:
            return None
        probes, _ = self.sample(_N_PROBES, random_state=np.random.default_rng(0))
        score = find_affine_score(model, self._centre, probes, decides=loss is None)
        if score is None:
            return None
        scores, joint = self._score_law(score)
        if loss is None:
            errors = np.where(scores > 0, joint[:, 0], joint[:, 1])
            return min(float(errors.sum()), 1.0)
        return _mean_loss(get_loss(loss), scores, joint)

    def _excess_at_nodes(self, model: Any, loss: str | Loss | None) -> float:
        joint = self._node_joint()
        if loss is None:
            labels = self._at_nodes(model.predict)
            labels = self._check_labels(labels, "The model predicts")
            chosen = joint[np.arange(len(joint)), labels]
            return float((joint.max(axis=1) - chosen).sum())
        loss = get_loss(loss)
        scores = self._at_nodes(model.decision_function)
        if scores.ndim != 1 or np.isnan(scores).any():
            raise ValueError(
                "A surrogate risk needs one number a row from decision_function; got "
                f"{scores[0] if scores.ndim != 1 else np.nan}."
            )
        least = mean_entropy(loss, np.diff(self._node_log_posterior)[:, 0], joint)
        return max(_mean_loss(loss, scores, joint) - least, 0.0)


def _require_method(model: Any, name: str, purpose: str) -> Callable[[FloatArray], Any]:
    if not hasattr(model, name):
        raise TypeError(
            f"{purpose} needs a fitted model with {name}; {model!r} has none."
        )
    return getattr(model, name)


def _mean_loss(loss: Loss, scores: FloatArray, joint: FloatArray) -> float:
    # Nodes of probability zero are left out, since the loss may be infinite there.
    possible = joint > 0
    with np.errstate(over="ignore"):
        return float(joint[possible] @ loss(np.outer(scores, [-1, 1])[possible]))
