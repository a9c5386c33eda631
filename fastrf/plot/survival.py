"""The figure of survival curves."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from ..estimators.glossary import documented
from ..model.curves import StepFunction
from ..typing import Values
from .common import add_legend, axes_for, require_result

_CURVES_MAX = 500


@documented
def survival_curves(
    curves: Sequence[StepFunction] | np.ndarray, labels: Values | None = None, ax: Axes | None = None
) -> Axes:
    """Each row's curve against time.

    Parameters
    ----------
    curves : array of StepFunction
        The result of `predict_survival_function(X)` or `predict_cumulative_hazard_function(X)`.
    labels : array or None
        A name for each row. Rows of one name share a colour.
    """
    for curve in curves if isinstance(curves, Sequence | np.ndarray) else [curves]:
        require_result(curve, StepFunction, "fastrf.RandomSurvivalForest.predict_survival_function(X)")
    names = [str(label) for label in np.asarray(range(len(curves)) if labels is None else labels)]
    if not 0 < len(curves) <= _CURVES_MAX or len(names) != len(curves):
        raise ValueError(f"this draws from 1 to {_CURVES_MAX} curves, and takes one label for each")
    ax, colours = axes_for(ax), {name: f"C{place}" for place, name in enumerate(dict.fromkeys(names))}
    lines = {
        name: ax.step(np.r_[0, curve.x], np.r_[curve.start, curve.y], where="post", color=colours[name])[0]
        for name, curve in zip(names, curves)
    }
    ax.set(xlabel="time", ylabel="chance of no event yet" if curves[0].start else "cumulative hazard", xlim=0, ylim=0)
    add_legend(ax, list(lines.values()), list(lines))
    return ax
