"""The detector's recursion as it is written, and streams fed in pieces."""

import pickle

import numpy as np


def ring_by_recursion(factors, delta):
    """Return the first row at which the mixed wealth reaches 1 / delta."""
    h, w = 5000, 0.25
    wealth = np.full(factors.shape[1], w)
    for t, factor in enumerate(factors, 1):
        wealth = (wealth + (1 - w) * h / ((h + t) * (h + t - 1))) * factor
        if wealth.mean() + (1 - w) * h / (h + t) >= 1 / delta:
            return t
    return None


def feed(monitor, rng, *columns):
    """Feed single rows and batches of every size, with a pickle after each."""
    start = 0
    while start < len(columns[0]):
        size = rng.choice([1, 1, 2, 17, 300, 1500])
        rows = start if size == 1 else slice(start, start + size)
        monitor = monitor.update(*(column[rows] for column in columns))
        monitor, start = pickle.loads(pickle.dumps(monitor)), start + size
    return monitor


def assert_same_state(monitor, other):
    np.testing.assert_equal(vars(monitor), vars(other))
    assert str(monitor) == str(other)
