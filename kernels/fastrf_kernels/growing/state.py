"""What the grower's steps share, and the words they use.

key        an int32 for each row of a node; a split sends the keys up to some threshold left
candidate  one way to give the rows keys: a column's ranks, an order of its levels, a projection...
slot       the place of a candidate in the batch being searched
channel    a quantity summed on each side of a split: a class's weight, or weight times target
sums       weights and amounts are whole numbers, so that their sums are exact in any order. They are int32
           where that loses nothing ("narrow"), and float64 otherwise ("wide").
"""

from typing import Annotated, Any, TypeAlias

from ..compile.structs import Address, Bytes, Float64s, Int32s, Int64s, Struct
from ..data.matrix import Matrix
from ..data.ranks import Ranks
from ..data.sorting import Sorter
from ..forest.arrays import Nodes
from ..parallel.tasks import Worker
from ..sampling.bags import Bagger
from .collect import Shelf
from .optional_state import BagRecord, Columns, Contrast, Levels, Queue, Scorer, Sweep, Values

Sums: TypeAlias = Annotated[Any, "sum"]
Reals: TypeAlias = Annotated[Any, "real"]

BATCH_MAX = 16  # candidates drawn at a time; those with missing values take two slots
NO_GAIN = -1.0
# Flags on a split's kind, which the tree's last step resolves.
BETWEEN_ROWS = 0x80  # the threshold's place holds the two rows whose values it lies between
DEFAULT_UNSEEN = 0x40  # no row was missing, so the default side is the heavier


class Targets(Struct):
    n_outputs: int
    n_values: int
    labels: Int32s  # outputs by rows; classes are numbered across all outputs
    values: Float64s  # outputs by rows, divided by value_unit
    value_unit: float
    n_rows: int
    order: Int32s  # the order in which a bag lists rows, which is by class; padded, like the next
    ordered_labels: Int32s  # of the first output
    whole_weight: Int32s  # at most one of these two is set
    real_weight: Float64s
    weight_unit: float


class Limits(Struct):
    squared: int  # the criterion is Gini or squared error; if it is none of these three, it is entropy or Poisson
    absolute: int
    gain_ratio: int
    max_features: int
    max_depth: int
    min_split_rows: int
    min_leaf_rows: int
    min_leaf_fraction: float
    min_decrease: float
    max_leaves: int
    ccp_alpha: float
    top_features: int
    features: Int32s  # those that may be split on
    n_features: int
    subspace: int
    combined: int
    many_levels: int  # a column with more enters a combination as often as a numeric one
    monotonic: Int32s
    plain_midpoints: Bytes  # by feature
    n_levels: Int32s  # by feature; 0 where it is numeric
    hasty_pairs: int  # whether a node of two rows may stop at its first candidate, which no other can beat


class Sample(Struct):
    """Rows as the search sees them: a whole node, or those in a window of keys. Classes are contiguous."""

    size: int
    weight: Sums
    amount: Sums  # weight times centred target, or the weight of the first class
    channel: Int32s  # the class among those present, or 1 for a negative amount
    channel_stop: Int32s
    base: Sums  # what lies left of the window: each channel, then weight, then rows


class Batch(Struct):
    size: int
    capacity: int  # features that may be drawn for it
    keys: Int32s
    stride: int
    room: int
    feature: Int32s
    seed: Int64s
    kind: Int32s
    low: Int32s  # no key is lower, though none need be as low
    high: Int32s
    cut: Float64s  # the threshold of a random cut


class Best(Struct):
    gain: float
    slot: int  # -1 when it came from an earlier batch
    key: int
    keys: Int32s
    kept_keys: Int32s
    lane_gain: Reals  # these three are for leaders.py
    lane_slot: Int32s
    lane_key: Int32s
    feature: int
    seed: int
    kind: int
    cut: float


class Node(Struct):
    """The node being split."""

    index: int
    parent: int
    seed: int
    size: int
    rows: Int32s
    copies: Int32s
    labels: Int32s
    sample: Sample
    n_channels: int
    totals: Sums  # by channel; for one target, all of the amounts and then the negative ones
    total_weight: float
    min_weight: float
    reach: float  # no row's amount per unit of weight is farther from the node's mean
    gain_unit: float  # turns a search's gain into weight times impurity
    narrow: int
    n_leaf_values: int  # what the node predicts if it stays a leaf
    leaf_output: Int32s
    leaf_amount: Float64s
    leaf_factor: float
    differing: Bytes  # the bits of a packed row that vary in the node, if constants_known
    constants_known: int
    constants_met: int


class Scratch(Struct):
    """Working memory. Each step may overwrite what only it names."""

    spare: Int32s
    spare_stride: int
    targets: Float64s
    histograms: Sums
    histogram_room: int
    part: Sample
    window_keys: Int32s
    window_places: Int32s
    windows: Int32s
    window_bases: Sums
    sorter: Sorter


class Recipe(Struct):
    """The steps that make one kind of tree. Those marked optional are null on the plain path."""

    amend_bag: Address  # optional; given the tree's seed
    score_levels: Address  # optional; given the tree's index
    grow: Address
    summarise: Address
    choose: Address  # optional; replaces taking the best of all candidates
    propose: Address
    rekey: Address  # optional; adapts candidates with missing values or levels, and counts those left constant
    search_narrow: Address
    search_wide: Address
    search_ordered: Address  # optional, like search_few_keys; called by search_narrow
    search_few_keys: Address
    describe: Address  # optional; records splits that are not between two values of a column
    prune: Address  # optional
    record_bag: Address  # optional; given the tree's index
    order_levels: Address  # optional, like key_by_scores; called by rekey
    key_by_scores: Address
    order_targets: Address  # optional, like absolute_gains; called by the general steps
    absolute_gains: Address


class Grower(Worker):
    recipe: Recipe
    matrix: Matrix
    ranks: Ranks
    targets: Targets
    limits: Limits
    bagger: Bagger
    seeds: Int64s
    first_tree: int  # of the round
    shelf: Shelf
    tree: Nodes
    n_nodes: int
    table_size: int
    table_room: int
    as_leaves: Nodes  # for pruning: what each split would be as a leaf
    rows: Int32s
    copies: Int32s
    labels: Int32s
    real_weight: Float64s
    bag_size: int
    bag_weight: float
    weight_bits: int  # enough for any of the copies
    pending: Int32s
    pool: Int32s  # features; those before n_drawn were drawn for this node
    pool_size: int
    n_drawn: int
    node: Node
    batch: Batch
    best: Best
    scratch: Scratch
    levels: Levels
    scorer: Scorer
    sweep: Sweep
    values: Values
    columns: Columns
    contrast: Contrast
    bag_record: BagRecord
    queue: Queue
    waiting: Queue
