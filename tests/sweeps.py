"""Sweeps of which the quick suite runs a sample, and the slow suite the rest.

`sampled` thins one list of values. To thin a test's whole grid of cases, mark it
``@pytest.mark.sample(step)``.
"""

import pytest

_Param = type(pytest.param())


def sampled(cases, every, *, unpack=False):
    """Mark all cases slow but the first of `every`. Unpack those of several names."""
    marked = []
    for index, case in enumerate(cases):
        if not isinstance(case, _Param):
            case = pytest.param(*case) if unpack else pytest.param(case)
        slow = [pytest.mark.slow] if index % every else []
        marked.append(
            pytest.param(*case.values, id=case.id, marks=[*case.marks, *slow])
        )
    return marked
