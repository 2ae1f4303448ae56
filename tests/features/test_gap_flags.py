"""Numbers that equal the internal codes of a gap or an unseen level are still numbers."""

import numpy as np
import pytest

from prudent.features.coded import Coded
from prudent.features.expansion import Expansion


@pytest.mark.parametrize("copies", [1, 20_000])
@pytest.mark.parametrize("number", [-1.0, -2.0, -3.0])
def test_a_negative_number_is_not_flagged_as_missing(number, copies):
    training = Coded.of_numbers(np.array([[1.0], [np.nan], [3.0]]))
    expansion = Expansion.learn(training, np.ones(3), "filled")
    matrix = expansion.expand(Coded.of_numbers(np.full((copies, 1), number)))
    np.testing.assert_array_equal(matrix, [[number, 0]] * copies)
