"""Figures of rows, from proximities."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from ..estimators.glossary import documented
from ..typing import Values
from .common import LEGEND_MAX, add_legend, axes_for, require_result

_LABEL_POINTS = 8


def _as_numbers(result: Any, source: str) -> np.ndarray:
    if not hasattr(result, "__array__"):
        require_result(result, list, source)
    return np.asarray(result, np.float64)


def _scatter_by_label(ax: Axes, x: np.ndarray, y: np.ndarray, labels: Any, owns_figure: bool) -> None:
    options: dict[str, Any] = {
        "s": float(np.clip(20_000 / len(x), 1, 20)),
        "linewidths": 0,
        "alpha": 0.7,
        "rasterized": len(x) > 10_000,
    }
    labels = np.zeros(len(x), int) if labels is None else np.asarray(labels)
    names, codes = np.unique(labels.astype(str) if labels.dtype == object else labels, return_inverse=True)
    if len(names) > LEGEND_MAX:
        is_quantity = labels.dtype.kind in "iuf"
        points = ax.scatter(
            x, y, c=labels if is_quantity else codes, cmap="viridis" if is_quantity else "turbo", **options
        )
        if is_quantity:
            ax.figure.colorbar(points, ax=ax)
        return
    colours = plt.get_cmap("tab10" if len(names) <= 10 else "tab20")
    handles = [
        ax.scatter(x[codes == code], y[codes == code], color=colours(code), **options) for code in range(len(names))
    ]
    add_legend(ax, handles, names, owns_figure, markerscale=(30 / options["s"]) ** 0.5)


@documented
def embedding(coordinates: np.ndarray, labels: Values | None = None, ax: Axes | None = None) -> Axes:
    """A map of the rows.

    Parameters
    ----------
    coordinates : array
        The result of `Proximity.embedding`, of which the first two columns are drawn.
    """
    coordinates = _as_numbers(coordinates, "fastrf.Proximity(forest, X).embedding()")
    if np.ndim(coordinates) != 2 or coordinates.shape[1] < 2:
        raise ValueError("a map needs rows by at least two coordinates")
    ax, owns_figure = axes_for(ax), ax is None
    _scatter_by_label(ax, coordinates[:, 0], coordinates[:, 1], labels, owns_figure)
    ax.set(xlabel="first scaling coordinate", ylabel="second scaling coordinate")
    return ax


@documented
def outliers(scores: np.ndarray, labels: Values | None = None, ax: Axes | None = None, top: int = 5) -> Axes:
    """Each row's outlier score.

    Parameters
    ----------
    scores : array
        The result of `Proximity.outliers`.
    top : int
        This many of the highest are labelled with their row numbers.
    """
    scores = _as_numbers(scores, "fastrf.Proximity(forest, X).outliers(y)")
    ax, owns_figure = axes_for(ax), ax is None
    _scatter_by_label(ax, np.arange(len(scores)), scores, labels, owns_figure)
    _label_rows(ax, np.argsort(-scores)[: min(top, np.isfinite(scores).sum())], scores)
    ax.set(xlabel="row", ylabel="outlier score")
    return ax


def _label_rows(ax: Axes, rows: np.ndarray, scores: np.ndarray) -> None:
    """A label that would touch an earlier one moves down, and points to its row."""
    ax.autoscale_view()
    points = ax.transData.transform(np.c_[rows, scores[rows]]) * 72 / ax.figure.dpi
    width = _LABEL_POINTS * (len(str(len(scores))) + 3)
    placed: list[tuple[float, float]] = []
    for row, (x, y) in zip(rows.tolist(), points):
        height = min([y, *(other_y - 1.6 * _LABEL_POINTS for other_x, other_y in placed if abs(other_x - x) < width)])
        placed.append((x, height))
        side = -1 if row > 0.8 * len(scores) else 1
        line = {"arrowstyle": "-", "color": "0.6", "linewidth": 0.5} if height < y else None
        options: dict[str, Any] = {"ha": "left" if side > 0 else "right", "va": "center", "arrowprops": line}
        ax.annotate(
            str(row),
            (row, scores[row]),
            (8 * side, height - y),
            textcoords="offset points",
            fontsize=_LABEL_POINTS,
            **options,
        )
