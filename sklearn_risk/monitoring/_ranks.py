"""The rank of each value of a stream among those before it."""

import numpy as np

from sklearn_risk._typing import Array, FloatArray


def rank_and_insert(
    runs: list[FloatArray], values: FloatArray
) -> tuple[Array, Array, list[FloatArray]]:
    """Return how many earlier values are below, and equal to, each; and the new runs.

    `runs` holds the values so far in sorted arrays, each over twice as long as the
    next, so that a value is merged only a logarithmic number of times.
    """
    distinct, codes = np.unique(values, return_inverse=True)
    below, equal = _rank_within(codes)
    for run in runs:
        left = run.searchsorted(distinct, "left")
        below += left[codes]
        equal += (run.searchsorted(distinct, "right") - left)[codes]
    runs = [*runs, np.sort(values)]
    while len(runs) > 1 and len(runs[-2]) <= 2 * len(runs[-1]):
        # The stable sort merges two sorted halves in linear time.
        runs[-2:] = [np.sort(np.concatenate(runs[-2:]), kind="stable")]
    return below, equal, runs


def _rank_within(codes: Array) -> tuple[Array, Array]:
    """Count the earlier codes below and equal to each, bit by bit from the top.

    As in a wavelet matrix, codes that agree on the bits so far lie together, in their
    first order: `start` is where a code's group begins, and `place` where it is itself.
    """
    place = np.arange(len(codes))
    start, below = np.zeros_like(place), np.zeros_like(place)
    for bit in reversed(range(int(codes.max()).bit_length())):
        is_one = (codes >> bit) & 1 == 1
        zeros = np.zeros(len(codes) + 1, dtype=place.dtype)
        zeros[place + 1] = ~is_one
        zeros = zeros.cumsum()
        before_start, before_place = zeros[start], zeros[place]
        below += is_one * (before_place - before_start)
        start = np.where(is_one, zeros[-1] + start - before_start, before_start)
        place = np.where(is_one, zeros[-1] + place - before_place, before_place)
    return below, place - start
