"""The fitted model: flat arrays for a whole forest.

Siblings are adjacent and follow their parent. `child` and positions in `table` count from the start of the tree.
What `feature` and `threshold` mean depends on a node's kind:

    kind        feature   threshold       table entry, which starts with the number of values that follow
    LEAF        output    amount
    MIXED_LEAF            table position  output, amount, output, amount, ...
    NUMERIC     column    go right above
    CATEGORY    column    table position  sorted levels (-1 is NaN) that leave the default side
    LINEAR                table position  threshold, then for each term: column, centre, factor, level seed
    MULTIWAY    column    table position  the sorted level of each child; -2 stands for any other

A leaf adds its amounts to the prediction's outputs: a pure leaf adds 1 to its class. The lowest bit of a binary
split's kind is its default side (1 is right), which NaN and unlisted levels take.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .runtime.compiler import inline
from .runtime.structs import Bytes, Float32s, Float64s, Int32s, Int64s, Struct

LEAF, MIXED_LEAF, NUMERIC, CATEGORY, LINEAR, MULTIWAY = 0, 1, 2, 4, 6, 8
DEFAULT_RIGHT = 1
MISSING_LEVEL, OTHER_LEVEL = -1, -2
LINEAR_TERM = 4  # table values for each term

NODE_ARRAYS = {
    "kind": np.uint8,
    "feature": np.int32,
    "threshold": np.float64,
    "child": np.int32,
    "count": np.int32,
    "weight": np.float32,
    "impurity": np.float32,
}


class ForestArrays(NamedTuple):
    """Every tree of a forest. The first seven arrays have one element for each node."""

    kind: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    child: np.ndarray  # the first child; 0 at a leaf
    count: np.ndarray  # type: ignore[assignment]  # distinct training rows
    weight: np.ndarray  # their weight, in the fit's unit of weight
    impurity: np.ndarray  # per unit of weight, in the fit's unit of impurity
    table: np.ndarray
    node_start: np.ndarray  # one more than there are trees, like table_start
    table_start: np.ndarray
    n_features: int
    n_values: int  # outputs of a prediction: classes or targets


def n_trees(forest: ForestArrays) -> int:
    return len(forest.node_start) - 1


def select_trees(forest: ForestArrays, first: int, stop: int) -> ForestArrays:
    """A view of some consecutive trees."""
    nodes, table = forest.node_start[first : stop + 1], forest.table_start[first : stop + 1]
    views = {name: getattr(forest, name)[nodes[0] : nodes[-1]] for name in NODE_ARRAYS}
    views.update(table=forest.table[table[0] : table[-1]], node_start=nodes - nodes[0], table_start=table - table[0])
    return forest._replace(**views)


def read_only(forest: ForestArrays) -> ForestArrays:
    views: dict[str, Any] = {
        name: value.view() for name, value in forest._asdict().items() if isinstance(value, np.ndarray)
    }
    for view in views.values():
        view.flags.writeable = False
    return forest._replace(**views)


def join_forests(forests: Sequence[ForestArrays]) -> ForestArrays:
    joined: dict[str, Any] = {
        name: np.concatenate([getattr(forest, name) for forest in forests]) for name in (*NODE_ARRAYS, "table")
    }
    for name in "node_start", "table_start":
        joined[name] = starts_of(np.concatenate([np.diff(getattr(forest, name)) for forest in forests]))
    return forests[0]._replace(**joined)


def starts_of(sizes: np.ndarray) -> np.ndarray:
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


class Nodes(Struct):
    """ForestArrays as steps see them."""

    kind: Bytes
    feature: Int32s
    threshold: Float64s
    child: Int32s
    count: Int32s
    weight: Float32s
    impurity: Float32s
    table: Float64s
    node_start: Int64s
    table_start: Int64s
    n_features: int
    n_values: int
    n_trees: int
    words: Int64s  # these two are set by `packing.pack`
    feature_bits: int


def as_nodes(forest: ForestArrays) -> Nodes:
    return Nodes(n_trees=n_trees(forest), **forest._asdict())


@inline
def point_at_tree(tree: Nodes, forest: Nodes, index: int) -> None:
    """Make `tree` a view of one of the forest's trees."""
    start = forest.node_start[index]
    tree.kind, tree.feature, tree.threshold = forest.kind + start, forest.feature + start, forest.threshold + start
    tree.child, tree.count, tree.weight = forest.child + start, forest.count + start, forest.weight + start
    tree.impurity, tree.table = forest.impurity + start, forest.table + forest.table_start[index]
