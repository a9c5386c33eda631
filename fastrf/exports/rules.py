"""A tree in words, with the names of features, levels and classes."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fastrf_kernels import ForestArrays
from fastrf_kernels.forest import (
    CATEGORY,
    DEFAULT_RIGHT,
    LINEAR,
    LINEAR_TERM,
    MISSING_LEVEL,
    MULTIWAY,
    NUMERIC,
    OTHER_LEVEL,
    SCORED,
    entry_of,
    family_of,
    listed_levels,
    node_values,
    subset_of,
)

from ..model.model import Model
from ..tables.columns import Column
from ..tables.targets import by_output

_LEVELS_NAMED = 12


class Branch(NamedTuple):
    depth: int
    parent: int
    node: int
    condition: str  # what leads here from the parent
    outcome: str  # what it predicts, if the walk ends here


def branches(model: Model, max_depth: int | None = None) -> Iterator[Branch]:
    """The nodes of a one-tree model, depth first."""
    tree = model.arrays
    values = node_values(model.arrays)
    pending = [(0, -1, 0, "")]
    digits = functools.cache(functools.partial(_digits, tree))
    while pending:
        depth, parent, node, condition = pending.pop()
        is_last = tree.child[node] == 0 or depth == max_depth
        outcome = _outcome(model, values[node], int(tree.count[node])) if is_last else ""
        yield Branch(depth, parent, node, condition, outcome + (" ..." if is_last and tree.child[node] else ""))
        if not is_last:
            children = enumerate(_conditions(model, node, digits), tree.child[node])
            pending += reversed([(depth + 1, node, child, text) for child, text in children])


def rules(model: Model, max_depth: int | None = None) -> str:
    lines = [
        "|   " * (branch.depth - 1) + ": ".join(filter(None, (branch.condition, branch.outcome)))
        for branch in branches(model, max_depth)
    ]
    return "\n".join(filter(None, lines))


def _outcome(model: Model, values: np.ndarray, n_rows: int) -> str:
    rows = f"{n_rows:,} row{'s' * (n_rows != 1)}"
    if not model.classes:
        return f"{', '.join(f'{value:.6g}' for value in values)} ({rows})"
    shares = by_output(model.classes, values)
    labels = ", ".join(_text(labels[each.argmax()]) for labels, each in zip(model.classes, shares))
    return (
        f"{labels} ({shares[0].max():.0%} of {rows})"
        if len(shares) == 1 and n_rows and values.max() < 1
        else f"{labels} ({rows})"
    )


def _text(value: Any) -> str:
    """On one line, whatever the value holds."""
    return str(value) if str(value).isprintable() and str(value) else repr(str(value))


def _conditions(model: Model, node: int, digits: Callable[[int], int]) -> list[str]:
    tree, feature = model.arrays, model.arrays.feature[node]
    name = _text(model.schema.label(feature))
    column = model.schema.column(feature)
    family = family_of(tree.kind[node])
    default = int(tree.kind[node] & DEFAULT_RIGHT)
    if family == MULTIWAY:
        special = {OTHER_LEVEL: f"{name} is anything else", MISSING_LEVEL: f"{name} is missing"}
        return [
            special.get(code) or f"{name} = {_text(column.decode(code))}"
            for code in entry_of(tree, node).astype(int).tolist()
        ]
    if family in (CATEGORY, SCORED):
        codes, default = listed_levels(tree, node)
        return [f"{name} {'not in' if side == default else 'in'} {_levels(column, codes)}" for side in (0, 1)]
    if family == LINEAR:
        name, threshold = _combination(model, entry_of(tree, node))
        return [f"{name} <= {threshold:.6g}", f"{name} > {threshold:.6g}"]
    if tree.threshold[node] == np.inf and default:
        return [f"{name} is present", f"{name} is missing"]
    value = column.decode(tree.threshold[node])
    is_number = isinstance(value, float) and not column.levels
    text = f"{value:.{digits(feature)}g}" if is_number else _text(value) + " UTC" * column.zoned
    weights = tree.weight[tree.child[node] : tree.child[node] + 2]
    learned = default if default != bool(weights[1] >= weights[0]) else None  # otherwise missing takes the heavier side
    return [f"{name} {sign} {text}" + " or missing" * (side == learned) for side, sign in enumerate(("<=", ">"))]


def _digits(tree: ForestArrays, feature: int) -> int:
    """Enough to keep a column's thresholds apart, and to show every whole digit and one more."""
    thresholds = np.unique(tree.threshold[(tree.feature == feature) & (family_of(tree.kind) == NUMERIC)])
    thresholds = thresholds[np.isfinite(thresholds)]
    least = int(np.clip(np.log10(np.abs(thresholds).max(initial=1)) + 2, 6, 15))
    counts = {digits: len({f"{value:.{digits}g}" for value in thresholds}) for digits in range(least, 16)}
    return min(digits for digits, count in counts.items() if count == counts[15])


def _levels(column: Column, codes: Any) -> str:
    names = ["missing" if code == MISSING_LEVEL else _text(column.decode(code)) for code in codes[:_LEVELS_NAMED]]
    return "{" + ", ".join(names) + (f" and {len(codes) - len(names):,} more" if len(codes) > len(names) else "") + "}"


def _combination(model: Model, entry: np.ndarray) -> tuple[str, float]:
    """The sum in the columns' own units, and the threshold that goes with it."""
    terms, text = entry[1:].reshape(-1, LINEAR_TERM), ""
    for feature, _, factor, level_seed in terms:
        name = _text(model.schema.label(int(feature)))
        column = model.schema.column(int(feature))
        name = f"[{name} in {_levels(column, subset_of(level_seed, column.n_levels))}]" if level_seed else name
        text += f" {'-' if factor < 0 else '+'} {abs(factor):.4g}·{name}"
    return text.removeprefix(" + ").strip(), entry[0] + terms[:, 1] @ terms[:, 2]
