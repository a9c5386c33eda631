"""Figures. Each takes a result and an optional matplotlib Axes, draws on it, and gives it back."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from .analysis.dependence import Dependence
from .analysis.importance import Importance
from .analysis.report import OOBReport
from .analysis.training import model_of
from .analysis.tuning import Tuning
from .tables.reading import is_missing
from .trees.rules import branches

__all__ = [
    "embedding",
    "error_curve",
    "importance",
    "margins",
    "outliers",
    "partial_dependence",
    "tree",
    "tuning_curve",
]

_LEGEND_MAX, _TICKS_MAX, _ENDS_MAX = 20, 40, 200


def _axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.2)) -> Axes:
    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def _literal(text: Any) -> str:
    """Matplotlib would read text between dollar signs as mathematics."""
    return str(text).replace("$", r"\$")


def _legend(ax: Axes, handles: Any, labels: Any, **options: Any) -> None:
    if 1 < len(labels) <= _LEGEND_MAX:
        legend = ax.legend(handles, ["-"] * len(labels), frameon=False, **options)
        for text, label in zip(legend.get_texts(), labels):  # set afterwards, so that "_x" is not taken as hidden
            text.set_text(_literal(label))


def error_curve(report: OOBReport, ax: Axes | None = None) -> Axes:
    ax = _axes(ax)
    ax.plot(np.arange(1, len(report.error_curve) + 1), report.error_curve)
    ax.set(
        xlabel="trees",
        ylabel="out-of-bag mean squared error" if report.classes is None else "out-of-bag error",
        ylim=(0, None),
    )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    if report.classes is not None:
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


def margins(report: OOBReport, ax: Axes | None = None) -> Axes:
    if report.margins is None or report.strength is None:
        raise ValueError("margins are defined for classification only")
    ax = _axes(ax)
    ax.hist(report.margins[~np.isnan(report.margins)], bins=40, range=(-1, 1))
    ax.axvline(0, color="0.3", linewidth=1)
    ax.axvline(report.strength, color="C1", label=f"strength {report.strength:.2f}")
    ax.set(xlabel="out-of-bag margin (below 0 is an error)", ylabel="rows")
    ax.legend(frameon=False, loc="upper left")
    return ax


def importance(result: Importance, ax: Axes | None = None, top: int = 20) -> Axes:
    """The most important features, with two standard errors each way."""
    shown = np.argsort(-result.mean, kind="stable")[:top][::-1]
    ax = _axes(ax, (6.4, 1.2 + 0.25 * len(shown)))
    ax.barh(range(len(shown)), result.mean[shown], xerr=2 * result.std_error[shown], error_kw={"elinewidth": 1})
    ax.set_yticks(range(len(shown)), [_literal(name) for name in result.feature_names[shown]])
    ax.set_xlabel("rise in out-of-bag loss when permuted")
    return ax


def tuning_curve(tuning: Tuning, ax: Axes | None = None) -> Axes:
    ax = _axes(ax)
    ax.plot(tuning.max_features, tuning.errors, marker="o")
    ax.plot(tuning.best, tuning.errors.min(), "o", color="C1", markersize=10, label=f"best: {tuning.best}")
    ax.set(xscale="log", xlabel="max_features", ylabel="out-of-bag error")
    ax.set_xticks(tuning.max_features, [str(count) for count in tuning.max_features])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.legend(frameon=False)
    return ax


def _name_ticks(axis: Any, values: np.ndarray, most: int) -> None:
    places = np.unique(np.linspace(0, len(values) - 1, most).round().astype(int))
    names = [
        "missing" if is_missing(v) else f"{v:.4g}" if isinstance(v, float) else _literal(v) for v in values[places]
    ]
    is_crowded = axis.axis_name == "x" and sum(map(len, names)) > 50
    axis.set_ticks(places, names, **({"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}))


def partial_dependence(result: Dependence, ax: Axes | None = None, output: int | None = None) -> Axes:
    """Curves for one feature, or a heat map for two. `output` picks a class by position; a map shows the first."""
    outputs = list(range(len(result.average))) if output is None else [output]
    is_map = result.average.ndim == 3
    names = [result.output_names[index] for index in outputs[: 1 if is_map else None] if result.output_names]
    ax, quantity = _axes(ax), f"mean prediction for {_literal(names[0])}" if len(names) == 1 else "mean prediction"
    ax.set_xlabel(_literal(result.feature_names[0]))
    if is_map:
        _heat_map(ax, result, outputs[0], quantity)
    else:
        _legend(ax, _curves(ax, result, result.average[outputs]), names)
        ax.set_ylabel(quantity)
    return ax


def _heat_map(ax: Axes, result: Dependence, output: int, quantity: str) -> None:
    ax.figure.colorbar(ax.imshow(result.average[output].T, origin="lower", aspect="auto"), ax=ax, label=quantity)
    for axis, values, is_categorical in zip((ax.xaxis, ax.yaxis), result.grid_values, result.is_categorical):
        _name_ticks(axis, values, _TICKS_MAX if is_categorical else 7)
    ax.set_ylabel(_literal(result.feature_names[1]))


def _curves(ax: Axes, result: Dependence, curves: np.ndarray) -> list[Any]:
    values = result.grid_values[0]
    if result.is_categorical[0]:
        lines = ax.plot(np.arange(len(values)), curves.T, "o")
        _name_ticks(ax.xaxis, values, _TICKS_MAX)
        return lines
    gaps = np.array([is_missing(value) for value in values])
    lines = ax.plot(values[~gaps], curves[:, ~gaps].T)
    if gaps.any():
        ax.set_xlabel(_literal(result.feature_names[0]) + " (dotted: when it is missing)")
        for line, curve in zip(lines, curves):
            ax.axhline(curve[gaps][0], color=line.get_color(), linestyle=":")
    return lines


def _scatter_by_label(ax: Axes, x: np.ndarray, y: np.ndarray, labels: Any) -> None:
    options: dict[str, Any] = {
        "s": float(np.clip(20_000 / len(x), 1, 20)),
        "linewidths": 0,
        "alpha": 0.7,
        "rasterized": len(x) > 10_000,
    }
    labels = np.zeros(len(x), int) if labels is None else np.asarray(labels)
    names, codes = np.unique(labels.astype(str) if labels.dtype == object else labels, return_inverse=True)
    if len(names) > _LEGEND_MAX:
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
    _legend(ax, handles, names, markerscale=(30 / options["s"]) ** 0.5, loc="upper left", bbox_to_anchor=(1, 1))


def embedding(coordinates: np.ndarray, labels: Any = None, ax: Axes | None = None) -> Axes:
    """The first two coordinates of `Proximity.embedding`, coloured by class, cluster or quantity."""
    if np.ndim(coordinates) != 2 or coordinates.shape[1] < 2:
        raise ValueError("a map needs rows by at least two coordinates")
    ax = _axes(ax)
    _scatter_by_label(ax, coordinates[:, 0], coordinates[:, 1], labels)
    ax.set(xlabel="first scaling coordinate", ylabel="second scaling coordinate")
    return ax


def outliers(scores: np.ndarray, labels: Any = None, ax: Axes | None = None, top: int = 5) -> Axes:
    """Each row's score, with the numbers of the `top` highest."""
    ax = _axes(ax)
    _scatter_by_label(ax, np.arange(len(scores)), scores, labels)
    for row in np.argsort(-scores)[:top]:
        ax.annotate(str(row), (row, scores[row]), (3, 2), textcoords="offset points", fontsize=8)
    ax.set(xlabel="row", ylabel="outlier score")
    return ax


def tree(estimator: Any, ax: Axes | None = None, max_depth: int | None = 3) -> Axes:
    """One tree from left to right. For a forest, pass `forest.tree(k)`."""
    model = model_of(estimator)
    if len(model.seeds) > 1:
        raise ValueError("this draws one tree; pass forest.tree(k)")
    nodes = list(branches(model, max_depth))
    ends = [branch.node for branch in nodes if branch.outcome]
    if len(ends) > _ENDS_MAX:
        raise ValueError(f"{len(ends)} leaves would not be legible; lower max_depth, or print rules()")
    heights, depth = {node: [float(place)] for place, node in enumerate(ends)}, max(branch.depth for branch in nodes)
    for branch in reversed(nodes[1:]):
        heights.setdefault(branch.parent, []).append(float(np.mean(heights[branch.node])))
    widths = [max((len(b.condition) for b in nodes if b.depth == level), default=0) + 3 for level in range(depth + 1)]
    edges, total = np.cumsum(widths) - 2, sum(widths) + max(len(branch.outcome) for branch in nodes)
    ax = _axes(ax, (0.5 + 0.075 * total, 0.6 + 0.38 * len(ends)))
    for branch in nodes:
        x, y = edges[branch.depth], float(np.mean(heights[branch.node]))
        if branch.depth:
            start = edges[branch.depth - 1]
            ax.plot([start, start, x], [float(np.mean(heights[branch.parent])), y, y], color="0.55", linewidth=1)
            ax.annotate(_literal(branch.condition), (start, y), (4, 3), textcoords="offset points", fontsize=9)
        if branch.outcome:
            box = {"boxstyle": "round", "facecolor": "#e3eefa", "edgecolor": "C0"}
            ax.text(x, y, _literal(branch.outcome), va="center", fontsize=9, bbox=box)
    ax.set(xlim=(0, total), ylim=(len(ends) - 0.4, -0.8))
    ax.set_axis_off()
    return ax
