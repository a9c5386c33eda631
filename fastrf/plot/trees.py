"""The figure of one tree."""

import numpy as np
from matplotlib.axes import Axes

from ..estimators.base import model_of
from ..estimators.glossary import documented
from ..estimators.tree import SingleTree
from ..exports.rules import branches
from .common import axes_for, literal

_ENDS_MAX = 200


@documented
def tree(estimator: SingleTree, ax: Axes | None = None, max_depth: int | None = 3) -> Axes:
    """One tree, from left to right.

    Parameters
    ----------
    estimator : fastrf tree
        A fitted tree. For a forest, pass `forest.tree(k)`.
    max_depth : int or None
        Deeper subtrees are drawn as one box.
    """
    model = model_of(estimator)
    if len(model.seeds) > 1:
        raise ValueError("this draws one tree; pass forest.tree(k)")
    nodes = list(branches(model, max_depth))
    ends = [branch.node for branch in nodes if branch.outcome]
    if len(ends) > _ENDS_MAX:
        raise ValueError(f"{len(ends)} leaves would not be legible; lower max_depth, or print rules()")
    heights = {node: [float(place)] for place, node in enumerate(ends)}
    depth = max(branch.depth for branch in nodes)
    for branch in reversed(nodes[1:]):
        heights.setdefault(branch.parent, []).append(float(np.mean(heights[branch.node])))
    widths = [max((len(b.condition) for b in nodes if b.depth == level), default=0) + 3 for level in range(depth + 1)]
    edges = np.cumsum(widths) - 2
    total = sum(widths) + max(len(branch.outcome) for branch in nodes)
    ax = axes_for(ax, (0.5 + 0.075 * total, 0.6 + 0.38 * len(ends)))
    for branch in nodes:
        x, y = edges[branch.depth], float(np.mean(heights[branch.node]))
        if branch.depth:
            start = edges[branch.depth - 1]
            ax.plot([start, start, x], [float(np.mean(heights[branch.parent])), y, y], color="0.55", linewidth=1)
            ax.annotate(literal(branch.condition), (start, y), (4, 3), textcoords="offset points", fontsize=9)
        if branch.outcome:
            box = {"boxstyle": "round", "facecolor": "#e3eefa", "edgecolor": "C0"}
            ax.text(x, y, literal(branch.outcome), va="center", fontsize=9, bbox=box)
    ax.set(xlim=(0, total), ylim=(len(ends) - 0.4, -0.8))
    ax.set_axis_off()
    return ax
