"""Figures of partial dependence. The number of ticks follows the size of the Axes, so that they suit a subplot."""

import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from ..analysis.dependence import Dependence
from ..estimators.glossary import documented
from ..tables.reading import is_missing
from .common import add_legend, axes_for, literal, require_result, shortened

_LINE_INCHES, _NUMBER_INCHES = 0.2, 0.6  # the room that a tick's name needs down an axis, and along it
_ROWS_DRAWN, _USUAL_COLOURS = 200, 10
_DURATION_UNITS = {"days": "D", "hours": "h", "minutes": "m", "seconds": "s", "ms": "ms", "µs": "us", "ns": "ns"}


@documented
def partial_dependence(result: Dependence, ax: Axes | None = None, output: int | None = None) -> Axes:
    """Curves for one feature, dots for its levels, or a heat map for two features.

    Parameters
    ----------
    result : Dependence
        The result of `fastrf.partial_dependence`.
    output : int or None
        The position of a class or an output. By default curves show them all, and a map the first of `result.average`.
    """
    require_result(result, Dependence, "fastrf.partial_dependence(forest, X, features)")
    average, names = _chosen_outputs(result, output)
    ax = axes_for(ax)
    quantity = f"mean prediction for {literal(names[0])}" if len(names) == 1 else "mean prediction"
    if average.ndim == 3:
        _heat_map(ax, result, average[0], quantity)
    else:
        if len(average) > _USUAL_COLOURS:
            ax.set_prop_cycle(color=colormaps["tab20"](range(20)))
        # A line between two values would show a slope that the forest does not have.
        n_values = sum(not is_missing(value) for value in result.grid_values[0])
        is_flag = n_values <= 2 and result.individual is None and result.grid_values[0].dtype.kind == "f"
        draw = _dots if result.is_categorical[0] or is_flag else _curves
        add_legend(ax, draw(ax, result, average, quantity), names)
        if result.individual is not None and draw is _curves and len(average) == 1:
            _rows_curves(ax, result, result.individual, output)
    return ax


def _rows_curves(ax: Axes, result: Dependence, curves: np.ndarray, output: int | None) -> None:
    curves = np.concatenate([1 - curves, curves]) if result.other_class is not None else curves
    curves, values = curves[-1 if output is None else output], _readable(result, 0)[0]
    known = np.array([not is_missing(value) for value in values])
    shown = curves[_evenly_spaced(len(curves), _ROWS_DRAWN)]
    ax.plot(values[known], shown[:, known].T, color="0.5", alpha=0.25, linewidth=0.5, zorder=1)


def _chosen_outputs(result: Dependence, output: int | None) -> tuple[np.ndarray, list[str]]:
    average, names = result.average, result.output_names
    if output is None:
        return (average[:1], names[:1]) if average.ndim == 3 else (average, names)
    if result.other_class is not None:
        average = np.concatenate([1 - average, average])
        names = [result.other_class, *names]
    if not -len(average) <= output < len(average):
        raise ValueError(f"output must be a position among the {len(average)} classes or outputs, not {output!r}")
    return average[[output]], [names[output]] if names else []


def _inches(ax: Axes) -> np.ndarray:
    """Width and height."""
    return np.array(ax.bbox.size) / ax.figure.dpi


def _readable(result: Dependence, axis: int) -> tuple[np.ndarray, str]:
    """An axis's grid and title. Durations become numbers, in the largest unit that they fill twice."""
    values = result.grid_values[axis]
    title = literal(result.feature_names[axis])
    if values.dtype.kind != "m":
        return values, title
    counts = {name: values / np.timedelta64(1, unit) for name, unit in _DURATION_UNITS.items()}  # type: ignore[call-overload]
    unit = next((name for name, count in counts.items() if np.any(np.abs(count) >= 2)), "seconds")
    return counts[unit], f"{title} ({unit})"


def _tick_names(values: np.ndarray) -> list[str]:
    if values.dtype.kind == "M":  # to the coarsest unit that tells them apart
        rounded = (values.astype(f"M8[{unit}]") for unit in ("D", "m", "s"))
        values = next((each for each in rounded if len(np.unique(each)) == len(values)), values)
    names = ["missing" if is_missing(v) else f"{v:.4g}" if isinstance(v, float) else str(v) for v in values]
    return [literal(shortened(name)) for name in names]


def _dots(ax: Axes, result: Dependence, curves: np.ndarray, quantity: str) -> list[Any]:
    """Unordered levels are sorted by their effect. If they do not all fit, those at the two ends are shown."""
    values, title = _readable(result, 0)
    most = max(4, int(_inches(ax)[1] / _LINE_INCHES))
    shown = np.arange(len(values)) if result.is_ordered[0] else np.argsort(curves[0], kind="stable")
    if result.is_ordered[0]:
        named = _evenly_spaced(len(shown), most)
    else:
        if len(shown) > most:
            shown, title = np.r_[shown[: most // 2], shown[-(most // 2) :]], f"{title}: extremes of {len(shown):,}"
            ax.axhline(most // 2 - 0.5, color="0.7", linestyle=":")
        named = np.arange(len(shown))
    ax.set_yticks(named, _tick_names(values[shown[named]]))
    ax.set(xlabel=quantity, ylabel=title)
    ax.grid(axis="y", color="0.92")
    return ax.plot(curves[:, shown].T, np.arange(len(shown)), "o")


def _curves(ax: Axes, result: Dependence, curves: np.ndarray, quantity: str) -> list[Any]:
    values, title = _readable(result, 0)
    gaps = np.array([is_missing(value) for value in values])
    lines = ax.plot(values[~gaps], curves[:, ~gaps].T)
    if values.dtype.kind == "M":
        locator = AutoDateLocator(minticks=2, maxticks=max(5, int(_inches(ax)[0] / _NUMBER_INCHES)))
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    if gaps.any():
        for line, curve in zip(lines, curves):
            ax.axhline(curve[gaps][0], color=line.get_color(), linestyle=":")
    ax.set(xlabel=title + " (dotted: missing)" * bool(gaps.any()), ylabel=quantity)
    return lines


def _heat_map(ax: Axes, result: Dependence, average: np.ndarray, quantity: str) -> None:
    orders = [
        np.arange(size) if is_ordered else np.argsort(average.mean(axis=1 - axis), kind="stable")
        for axis, (size, is_ordered) in enumerate(zip(average.shape, result.is_ordered))
    ]
    image = ax.imshow(average[np.ix_(*orders)].T, origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax, label=quantity)
    for index, axis in enumerate((ax.xaxis, ax.yaxis)):
        values, title = _readable(result, index)
        room = _LINE_INCHES * (1.5 if index == 0 else 1) if result.is_categorical[index] else _NUMBER_INCHES
        named = _evenly_spaced(len(values), max(3, int(_inches(ax)[index] / room)))
        is_slanted = index == 0 and values.dtype.kind != "f"
        slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_slanted else {}
        axis.set_ticks(named, _tick_names(values[orders[index][named]]), **slant)
        axis.set_label_text(title)


def _evenly_spaced(size: int, most: int) -> np.ndarray:
    return np.arange(size - 1, -1, -math.ceil(size / most))[::-1]
