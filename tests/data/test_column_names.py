"""A pandas column is an attribute too, and must not pass for an Arrow table's."""

import pandas as pd
import pytest

from sklearn_risk._data.checks.segments import find_segments


@pytest.mark.parametrize("name", ["num_rows", "column_names"])
def test_segments_of_a_frame_with_a_column_named_like_an_attribute(name):
    frame = pd.DataFrame({name: [1, 2, 3], "site": ["b", "a", "b"]})
    segments, codes = find_segments("site", frame)
    assert (segments, codes.tolist()) == (["a", "b"], [1, 0, 1])
