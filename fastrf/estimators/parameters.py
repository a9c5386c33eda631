"""An estimator keeps its parameters exactly as they were given, as scikit-learn requires, and reads them from here.

This is the one place that uses scikit-learn's private validators.
"""

import functools
import inspect
from numbers import Integral, Real
from typing import Any

from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions, validate_parameter_constraints

from fastrf_kernels import plain_number

from ..fitting.parameters import Parameters

FRACTION = Interval(RealNotInt, 0.0, 1.0, closed="right")
PROPER_FRACTION = Interval(RealNotInt, 0.0, 1.0, closed="neither")
MULTIPLE = Interval(RealNotInt, 0.0, None, closed="neither")


def at_least(least: float, kind: type = Integral) -> Interval:
    return Interval(kind, least, None, closed="left")


def within(least: float, most: float | None, kind: type = Real, closed: str = "both") -> Interval:
    return Interval(kind, least, most, closed=closed)


def one_of(*options: str) -> StrOptions:
    return StrOptions(set(options))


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


def parameters_of(estimator: Any) -> Parameters:
    given = (getattr(estimator, name, default) for name, default in Parameters._field_defaults.items())
    return Parameters(estimator._task(), *map(plain_number, given))
