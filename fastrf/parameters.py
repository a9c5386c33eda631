"""Parameters as plain Python numbers. Arithmetic on a narrow NumPy scalar would wrap round or lose digits."""

from types import SimpleNamespace
from typing import Any

from fastrf_kernels.scalars import plain_number

__all__ = ["plain_number", "plain_parameters"]


def plain_parameters(estimator: Any) -> SimpleNamespace:
    """The estimator itself must keep what it was given, as scikit-learn requires."""
    return SimpleNamespace(**{name: plain_number(value) for name, value in vars(estimator).items()})
