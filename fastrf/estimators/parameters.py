"""An estimator keeps its parameters exactly as they were given, as scikit-learn requires, and reads them from here."""

import functools
import inspect
from numbers import Integral
from typing import Any

from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, RealNotInt, validate_parameter_constraints

from fastrf_kernels.scalars import plain_number

from ..typing import Seed

__all__ = [
    "FRACTION",
    "at_least",
    "check_parameters",
    "keep_parameters",
    "plain_number",
    "plain_parameters",
    "whole_seed",
]

FRACTION = Interval(RealNotInt, 0.0, 1.0, closed="right")


def at_least(least: float, kind: type = Integral) -> Interval:
    return Interval(kind, least, None, closed="left")


def keep_parameters(constructor_locals: dict[str, Any]) -> None:
    """The whole body of a constructor: each of its arguments becomes an attribute."""
    vars(constructor_locals.pop("self")).update(constructor_locals)


@functools.cache
def _defaults(kind: Any) -> dict[str, Any]:
    return {name: parameter.default for name, parameter in inspect.signature(kind).parameters.items()}


def check_parameters(estimator: Any) -> None:
    """Defaults are skipped, since checking them all takes longer than growing a tiny forest."""
    defaults, values = _defaults(estimator.__class__), estimator.get_params(deep=False)
    given = {name: plain_number(value) for name, value in values.items() if value is not defaults.get(name, ...)}
    validate_parameter_constraints(estimator._parameter_constraints, given, type(estimator).__name__)


class _PlainParameters:
    def __init__(self, estimator: Any) -> None:
        self._estimator = estimator

    def __getattr__(self, name: str) -> Any:
        return plain_number(getattr(self._estimator, name))


def plain_parameters(estimator: Any) -> Any:
    """With Python's numbers, since arithmetic on a narrow NumPy scalar would wrap round or lose digits."""
    return _PlainParameters(estimator)


def whole_seed(random_state: Seed) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
