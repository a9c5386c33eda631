"""What all figures share."""

from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

LEGEND_MAX = 20


def require_result(result: object, kind: type, source: str) -> None:
    if not isinstance(result, kind):
        raise TypeError(f"this figure takes the result of {source}, not a {type(result).__name__}")


def axes_for(ax: Axes | None, size: tuple[float, float] = (6.4, 4.2)) -> Axes:
    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def literal(text: Any) -> str:
    """Matplotlib would read text between dollar signs as mathematics."""
    return str(text).replace("$", r"\$")


def add_legend(ax: Axes, handles: Any, labels: Any, **options: Any) -> None:
    if 1 < len(labels) <= LEGEND_MAX:
        legend = ax.legend(handles, ["-"] * len(labels), frameon=False, **options)
        for text, label in zip(legend.get_texts(), labels):  # set afterwards, so that "_x" is not taken as hidden
            text.set_text(literal(label))
