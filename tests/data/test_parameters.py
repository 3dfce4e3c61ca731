import re
from fractions import Fraction

import numpy as np
import pytest

from sklearn_risk._data.checks.parameters import (
    check_choice,
    check_flag,
    check_integer,
    check_number,
    check_probability,
)


@pytest.mark.parametrize(
    ("closed", "interval"),
    [
        ("both", "[0, 1]"),
        ("left", "[0, 1)"),
        ("right", "(0, 1]"),
        ("neither", "(0, 1)"),
    ],
)
def test_the_ends_of_an_interval(closed, interval):
    for value, is_inside in [(0, "[" in interval), (1, "]" in interval), (2, False)]:
        if is_inside:
            assert check_number("rate", value, 0, 1, closed=closed) == value
            continue
        message = re.escape(f"rate must be a number in {interval}; got {value}.")
        with pytest.raises(ValueError, match=message):
            check_number("rate", value, 0, 1, closed=closed)


def test_values_come_back_as_plain_python():
    for value in (np.float32(0.5), Fraction(1, 2)):
        assert repr(check_probability("rate", value)) == "0.5"
    assert repr(check_integer("count", np.uint8(3), 3)) == "3"
    assert check_flag("flag", np.True_) is True
    assert check_choice("mode", "b", ("a", "b")) == "b"


@pytest.mark.parametrize(
    ("check", "error", "values"),
    [
        (check_number, ValueError, [np.nan, np.inf, -np.inf]),
        (check_number, TypeError, ["1", None, True, np.True_, 1j, [1.0]]),
        (check_probability, ValueError, [0, 1]),
        (check_integer, ValueError, [-1]),
        (check_integer, TypeError, [1.0, "1", True, None]),
        (check_flag, TypeError, [0, "False", None]),
        (lambda *given: check_choice(*given, {"a"}), ValueError, ["A", None, ["a"]]),
    ],
)
def test_errors_name_the_parameter_and_the_value(check, error, values):
    for value in values:
        with pytest.raises(error, match=f"^knob must .* got {re.escape(repr(value))}"):
            check("knob", value)
