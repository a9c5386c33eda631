"""What all figures share."""

import itertools
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

LEGEND_MAX = 20
_LEGEND_SIZES, _LEGEND_SHARE = (10, 8, 6, 5, 4), 0.85
_NAME_LENGTH_MAX = 24


def require_result(result: object, kind: type, source: str) -> None:
    if not isinstance(result, kind):
        raise TypeError(f"this figure takes the result of {source}, not a {type(result).__name__}")


def axes_for(ax: Axes | None, size: tuple[float, float] = (6.4, 4.2)) -> Axes:
    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def literal(text: Any) -> str:
    """Matplotlib would read text between dollar signs as mathematics."""
    return str(text).replace("$", r"\$")


def add_legend(ax: Axes, handles: Any, labels: Any, is_beside: bool = False, **options: Any) -> None:
    """Inside the Axes it takes more columns, and then smaller letters, until it fits."""
    if not 1 < len(labels) <= LEGEND_MAX:
        return
    options |= {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False} if is_beside else {"framealpha": 0.6}
    room = ax.figure.bbox if is_beside else ax.bbox
    for size, n_columns in itertools.product(_LEGEND_SIZES, (1, 2, 3)):
        legend = ax.legend(handles, ["-"] * len(labels), fontsize=size, ncols=n_columns, columnspacing=1, **options)
        for text, label in zip(legend.get_texts(), labels):  # set afterwards, so that "_x" is not taken as hidden
            text.set_text(literal(shortened(str(label))))
        extent = legend.get_window_extent()
        if extent.width <= _LEGEND_SHARE * room.width and extent.height <= _LEGEND_SHARE * room.height:
            return


def shortened(name: str) -> str:
    return name if len(name) <= _NAME_LENGTH_MAX else name[: _NAME_LENGTH_MAX - 1] + "…"
