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
    SCORED      column    go right where the tree's score for the level is above

A leaf adds its amounts to the prediction's outputs: a pure leaf adds 1 to its class. The lowest bit of a binary
split's kind is its default side (1 is right), which NaN and unlisted levels take.

Each tree has one row of `level_scores`, in which a scored column's run starts at `score_start[column]`: the score of
any unseen level, that of NaN, then one for each level. `fold_scores` has FOLDS such rows for each tree, which its own
bag was split by. They play no part in a prediction.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..compile.kernel import inline
from ..compile.structs import Bytes, Float32s, Float64s, Int32s, Int64s, Struct, Uint16s
from ..sampling.bags import FOLDS

LEAF, MIXED_LEAF, NUMERIC, CATEGORY, LINEAR, MULTIWAY, SCORED = 0, 1, 2, 4, 6, 8, 10
DEFAULT_RIGHT = 1
MISSING_LEVEL, OTHER_LEVEL = -1, -2
TERM_COLUMN, TERM_CENTRE, TERM_FACTOR, TERM_LEVEL_SEED, LINEAR_TERM = range(
    5
)  # a term's table values, and their number

NODE_ARRAYS = {
    "kind": np.uint8,
    "feature": np.int32,
    "threshold": np.float64,
    "child": np.int32,
    "count": np.int32,
    "weight": np.float32,
    "impurity": np.float64,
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
    score_start: np.ndarray = np.empty(0, np.int64)  # one more than there are features; empty if none is scored
    level_scores: np.ndarray = np.empty(0, np.uint16)
    fold_scores: np.ndarray = np.empty(0, np.uint16)


def n_trees(forest: ForestArrays) -> int:
    return len(forest.node_start) - 1


def select_trees(forest: ForestArrays, first: int, stop: int) -> ForestArrays:
    """A view of some consecutive trees."""
    nodes = forest.node_start[first : stop + 1]
    table = forest.table_start[first : stop + 1]
    views = {name: getattr(forest, name)[nodes[0] : nodes[-1]] for name in NODE_ARRAYS}
    views.update(table=forest.table[table[0] : table[-1]], node_start=nodes - nodes[0], table_start=table - table[0])
    for name in "level_scores", "fold_scores":
        views[name] = getattr(forest, name).reshape(n_trees(forest), -1)[first:stop].ravel()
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
    sizes = np.max([score_sizes(forest) for forest in forests], axis=0)
    forests = [with_score_sizes(forest, sizes) for forest in forests]
    for name in "level_scores", "fold_scores":
        joined[name] = np.concatenate([getattr(forest, name) for forest in forests])
    return forests[0]._replace(**joined)


def score_sizes(forest: ForestArrays) -> np.ndarray:
    """The length of each column's run of scores; 0 if it has none."""
    return np.diff(forest.score_start) if forest.score_start.size else np.zeros(forest.n_features, np.int64)


def with_score_sizes(forest: ForestArrays, sizes: np.ndarray) -> ForestArrays:
    """The forest with whole runs of scores dropped, or added as zeros."""
    old_sizes = score_sizes(forest)
    if np.array_equal(sizes, old_sizes):
        return forest
    was_kept = np.repeat(sizes > 0, old_sizes)
    is_kept = np.repeat(old_sizes > 0, sizes)
    fields: dict[str, Any] = {"score_start": starts_of(sizes) if sizes.any() else np.empty(0, np.int64)}
    for name, n_rows in ("level_scores", n_trees(forest)), ("fold_scores", FOLDS * n_trees(forest)):
        scores = np.zeros((n_rows, sizes.sum()), np.uint16)
        scores[:, is_kept] = getattr(forest, name).reshape(n_rows, -1)[:, was_kept]
        fields[name] = scores.ravel()
    return forest._replace(**fields)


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
    impurity: Float64s
    table: Float64s
    node_start: Int64s
    table_start: Int64s
    n_features: int
    n_values: int
    score_start: Int64s
    level_scores: Uint16s
    fold_scores: Uint16s
    n_trees: int
    words: Int64s  # these two are set by `packing.pack`
    feature_bits: int


def as_nodes(forest: ForestArrays) -> Nodes:
    return Nodes(n_trees=n_trees(forest), **forest._asdict())


@inline
def point_at_tree(tree: Nodes, forest: Nodes, index: int) -> None:
    """Make `tree` a view of one of the forest's trees."""
    start = forest.node_start[index]
    tree.kind = forest.kind + start
    tree.feature = forest.feature + start
    tree.threshold = forest.threshold + start
    tree.child = forest.child + start
    tree.count = forest.count + start
    tree.weight = forest.weight + start
    tree.impurity = forest.impurity + start
    tree.table = forest.table + forest.table_start[index]
