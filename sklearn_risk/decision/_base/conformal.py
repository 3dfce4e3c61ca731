"""What the rules that cover the truth with a set or an interval share."""

import warnings
from typing import Any

import numpy as np

from sklearn_risk._data.checks.parameters import check_probability
from sklearn_risk._typing import FloatArray
from sklearn_risk.bounds import Certificate
from sklearn_risk.decision._base.holdout import Holdout
from sklearn_risk.decision._order_statistics import complement, cut_below, rows_needed
from sklearn_risk.decision._scores import Scores


class Conformal(Holdout):
    """Base of the split conformal rules. A higher score means a likelier answer."""

    coverage: float
    delta: float | None
    certificate_: Certificate | None

    def _check_promise(self) -> tuple[float, float | None]:
        """Return the share of rows that may go uncovered, and `delta`."""
        rate = complement(check_probability("coverage", self.coverage))
        if self.delta is None:
            return rate, None
        return rate, check_probability("delta", self.delta)

    def _calibrate(
        self, parts: list[Scores], groups: Any, *, by_class: bool = False
    ) -> FloatArray:
        """Return a threshold on the true answers' scores in each part, and certify."""
        rate, delta = self._check_promise()
        level = None if delta is None else delta / len(parts)
        cuts = [cut_below(part, rate, level) for part in parts]
        thresholds = np.array([cut.threshold for cut in cuts])
        sizes = np.array([cut.n_counted for cut in cuts])
        notes = []
        if (too_few := np.isinf(thresholds)).any():
            notes.append(
                f"coverage={float(self.coverage):g}"
                f"{'' if delta is None else f' at delta={delta:g}'} needs "
                f"{rows_needed(rate, level):,} held-out "
                f"{'rows' if groups is None else 'groups'}"
                f"{self._describe_shortfall(sizes, too_few)} Give more rows, raise "
                "holdout, or lower coverage."
            )
            warnings.warn(notes[0], stacklevel=3)
        self.certificate_ = None
        if delta is not None:
            uppers = [cut.upper for cut in cuts if cut.threshold > -np.inf]
            self.certificate_ = self._certificate(
                "miscoverage",
                groups,
                each_class=by_class,
                upper=max(uppers, default=rate),
                empirical_risk=sum(cut.n_errors for cut in cuts) / sizes.sum(),
                n_samples=sizes.sum(),
                notes=notes,
            )
        return thresholds

    def _describe_shortfall(self, sizes: Any, too_few: Any) -> str:
        """Finish the sentence on the rows needed: what there is, and what follows."""
        raise NotImplementedError
