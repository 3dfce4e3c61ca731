"""Sums over each row's partners: the rows of its query that have a lower level.

`order` lists the rows query by query, and `bounds` cuts it into queries. Levels count
from 0 within a query. Rows enter a Fenwick tree indexed by level, so that a sum over
the lower levels takes O(log n_levels).
"""

import numpy as np

from sklearn_risk._data.compiled import compiled
from sklearn_risk._typing import Array, FloatArray


@compiled
def slack_sums(
    order: Array, bounds: Array, levels: Array, weights: FloatArray, scores: FloatArray
) -> FloatArray:
    """Return the sums of weight * slack ** p over partners with slack, for p = 0, 1, 2.

    The slack of a pair is 1 - (own score - partner's score). `order` must have
    decreasing scores within a query.
    """
    sums = np.zeros((len(order), 3))
    # Each node holds the three sums as seen from the score in its last column. Scores
    # only fall, so moving that viewpoint adds non-negative terms and nothing cancels.
    tree = np.empty((levels.max() + 1, 4))
    for query in range(len(bounds) - 1):
        rows = order[bounds[query] : bounds[query + 1]]
        size = min(len(rows), len(tree))
        tree[:size] = 0.0
        n_entered = 0
        for i in rows:
            while n_entered < len(rows) and scores[i] - scores[rows[n_entered]] < 1.0:
                j = rows[n_entered]
                n_entered += 1
                slack = 1.0 - (scores[i] - scores[j])
                node = levels[j] + 1
                while node < size:
                    mass, first = tree[node, 0], tree[node, 1]
                    fall = tree[node, 3] - scores[i]
                    tree[node, 0] += weights[j]
                    tree[node, 1] += fall * mass + weights[j] * slack
                    tree[node, 2] += (fall * mass + 2.0 * first) * fall
                    tree[node, 2] += weights[j] * slack * slack
                    tree[node, 3] = scores[i]
                    node += node & -node
            node = levels[i]
            while node > 0:
                mass, first = tree[node, 0], tree[node, 1]
                fall = tree[node, 3] - scores[i]
                sums[i, 0] += mass
                sums[i, 1] += first + fall * mass
                sums[i, 2] += tree[node, 2] + (fall * mass + 2.0 * first) * fall
                node -= node & -node
    return sums


@compiled
def sums_within_margin(
    order: Array,
    bounds: Array,
    levels: Array,
    weights: FloatArray,
    scores: FloatArray,
    margin: float,
    values: FloatArray,
) -> FloatArray:
    """Return the weighted sum of `values` over partners that trail by under `margin`.

    `order` must have decreasing scores within a query.
    """
    width = values.shape[1]
    sums = np.zeros((len(order), width))
    tree = np.empty((levels.max() + 1, width))
    for query in range(len(bounds) - 1):
        rows = order[bounds[query] : bounds[query + 1]]
        size = min(len(rows), len(tree))
        tree[:size] = 0.0
        n_entered = 0
        for i in rows:
            while n_entered < len(rows):
                j = rows[n_entered]
                if not scores[i] - scores[j] < margin:
                    break
                n_entered += 1
                node = levels[j] + 1
                while node < size:
                    for column in range(width):
                        tree[node, column] += weights[j] * values[j, column]
                    node += node & -node
            node = levels[i]
            while node > 0:
                for column in range(width):
                    sums[i, column] += tree[node, column]
                node -= node & -node
    return sums


@compiled
def exponential_sums(
    order: Array,
    bounds: Array,
    levels: Array,
    weights: FloatArray,
    scores: FloatArray,
    values: FloatArray,
) -> FloatArray:
    """Return the sum of weight * exp(partner's score - own score) * `values`.

    `order` must have increasing levels within a query.
    """
    width = values.shape[1]
    sums = np.zeros((len(order), width))
    # The sum over the rows entered so far, relative to the highest of their scores.
    running = np.empty(width)
    for query in range(len(bounds) - 1):
        rows = order[bounds[query] : bounds[query + 1]]
        running[:] = 0.0
        highest = -np.inf
        n_entered = 0
        for i in rows:
            while levels[rows[n_entered]] < levels[i]:
                j = rows[n_entered]
                n_entered += 1
                decay = 1.0
                if scores[j] > highest:
                    decay, highest = np.exp(highest - scores[j]), scores[j]
                share = weights[j] * np.exp(scores[j] - highest)
                for column in range(width):
                    running[column] *= decay
                    running[column] += share * values[j, column]
            factor = np.exp(highest - scores[i])
            for column in range(width):
                sums[i, column] = factor * running[column]
    return sums
