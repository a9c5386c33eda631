"""Entropy and gain, against the textbook's figures."""

import numpy as np
import pytest

from fastrf import information
from samples import tennis


def test_play_tennis_figures():
    X, y = tennis()
    functions = (
        information.conditional_entropy,
        information.gain,
        lambda y, x: information.split_information(x),
        information.gain_ratio,
    )
    expected = [
        [0.693536, 0.246750, 1.577406, 0.156428],
        [0.911063, 0.029223, 1.556657, 0.018773],
        [0.788450, 0.151836, 1, 0.151836],
        [0.892159, 0.048127, 0.985228, 0.048849],
    ]
    assert information.entropy(y) == pytest.approx(0.940286, abs=1e-6)
    np.testing.assert_allclose([[function(y, X[name]) for function in functions] for name in X], expected, atol=1e-6)
