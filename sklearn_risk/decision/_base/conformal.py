"""What the rules that cover the truth with a set or an interval share."""

import warnings
from typing import Any

import numpy as np

from sklearn_risk._data.checks.parameters import check_probability
from sklearn_risk._typing import FloatArray
from sklearn_risk.bounds import Certificate, binomial_bound
from sklearn_risk.decision._base.holdout import Holdout
from sklearn_risk.decision._order_statistics import complement, n_spare, rows_needed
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
        sizes = np.array([len(part.values) for part in parts])
        thresholds, uppers, n_missed = np.full(len(parts), -np.inf), [], 0
        for index, part in enumerate(parts):
            if (n_below := n_spare(len(part.values), rate, level)) < 0:
                continue
            thresholds[index] = part.just_below(np.sort(part.values)[n_below])
            n_missed += int(np.sum(part.values <= thresholds[index]))
            if level is not None:
                # From the rank, fixed in advance, not from the count that ties lower.
                uppers.append(binomial_bound(n_below, len(part.values), delta=level))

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
            self.certificate_ = self._certificate(
                "miscoverage",
                groups,
                each_class=by_class,
                upper=min(max(uppers, default=rate), rate),
                empirical_risk=n_missed / sizes.sum(),
                n_samples=sizes.sum(),
                notes=notes,
            )
        return thresholds

    def _describe_shortfall(self, sizes: Any, too_few: Any) -> str:
        """Finish the sentence on the rows needed: what there is, and what follows."""
        raise NotImplementedError
