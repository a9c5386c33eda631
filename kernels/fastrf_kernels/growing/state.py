"""What the grower's stages share, and the words they use. Each stage keeps its scratch memory in a struct of its own.

key        an int32 for each row of a node; a split sends the keys up to some threshold left
candidate  one way to give the rows keys: a column's ranks, an order of its levels, a projection...
batch      the candidates that are searched together; a *slot* is a place in it
channel    a quantity that is summed on each side of a split: a class's weight, or weight times target
amount     what one row adds to its channel
line       one of the sums that a histogram keeps: each channel's; for targets, each channel's negative amounts alone;
           then the weight; then the rows
sums       weights and amounts are whole numbers, so that their sums are exact in any order. They are int32
           where that loses nothing ("narrow"), and float64 otherwise ("wide")
"""

from typing import Annotated, Any, TypeAlias

from ..compile.kernel import Stage
from ..compile.structs import Bytes, Float64s, Int32s, Int64s, Struct
from ..forest.arrays import Nodes

Sums: TypeAlias = Annotated[Any, "sum"]  # pointers whose elements depend on whether the node is narrow
Reals: TypeAlias = Annotated[Any, "real"]

BATCH_MAX = 16  # candidates drawn at a time; those with missing values take two slots

SMALL_ROWS_MAX = 192  # of the nodes that are split 16 at a time
NO_GAIN = -1.0
# Flags on a split's kind, which are resolved once the tree is grown.
BETWEEN_ROWS = 0x80  # the threshold's place holds the two rows whose values it lies between
DEFAULT_UNSEEN = 0x40  # no row was missing, so the default side is the heavier


class Targets(Struct):
    """y and the weights, for all trees."""

    n_rows: int
    n_outputs: int
    n_values: int
    n_classes: Int32s  # by output
    labels: Int32s  # outputs by rows; classes are numbered across all outputs
    values: Float64s  # outputs by rows, divided by value_unit
    value_unit: float
    order: Int32s  # the order in which a bag lists rows, which is by class; padded, like the next
    ordered_labels: Int32s  # of the first output
    events: Bytes  # this and the next two are for survival, where `order` is by time
    time_rank: Int32s
    event_times_from: Int32s  # by rank: the distinct times of events, from that one on
    whole_weight: Int32s  # at most one of these two is set
    real_weight: Float64s
    weight_unit: float


class Bag(Struct):
    """The distinct rows of one tree, as three parallel arrays. A node is a run of them, which its split partitions."""

    size: int
    rows: Int32s
    copies: Int32s  # times any whole weight
    labels: Int32s  # of the first output; unused for regression
    real_weight: Float64s  # optional, by row of X
    weight_bits: int  # enough for any of the copies


class Sample(Struct):
    """Rows as a search sees them: a whole node, or those in a window of keys. Classes are contiguous."""

    size: int
    weight: Sums
    amount: Sums  # outputs by `stride`: weight times centred target, or the weight of the first class
    channel: Int32s  # likewise: the line that the row adds to, which for a class is its place among those present
    stride: int
    channel_stop: Int32s  # by class: where its rows end
    base: Sums  # what lies left of the window, by line


class Leaf(Struct):
    """What a node predicts if it is not split: each amount over the divisor, at its output."""

    n_values: int
    output: Int32s
    amount: Float64s
    divisor: float


class Node(Struct):
    """The node being split."""

    # Set when it is opened.
    index: int
    parent: int
    seed: int
    size: int
    rows: Int32s
    copies: Int32s
    labels: Int32s
    # Set by its summary.
    weight: float
    impurity: float
    leaf: Leaf
    sample: Sample
    is_narrow: int
    suits_narrow_sums: int  # as all nodes below it then do
    packed: Int64s  # like the sample's amounts, each above its row's weight, so that one addition sums both
    packed_weight_bits: int  # 0 if they are not packed
    indicator_amounts: Float64s  # if the channels are classes' indicators: each one's amount for a 0, and for a 1
    n_channels: int
    totals: Sums  # by line, up to the weight's
    total_weight: float  # in the units of the sample, like the next
    min_weight: float  # of a leaf
    reach: float  # no row's amount per unit of weight is farther from the node's mean
    origin: float  # a side's mean is origin + per_amount * amount / weight
    per_amount: float
    amount_offset: float  # for each unit of weight: what centring took from the amounts, if they may not be shifted
    gain_unit: float  # turns a search's gain into weight times impurity
    # Set by a search under monotonic constraints, in amount per unit of weight.
    slot_trends: Int32s
    least_mean: float
    greatest_mean: float
    # The same for the whole tree.
    bag: Bag
    root_weight: float
    n_outputs: int
    min_leaf_rows: int
    min_leaf_fraction: float


class Pool(Struct):
    """The features that a tree may use. Those before `n_drawn` were drawn for the current node."""

    features: Int32s
    size: int
    n_drawn: int
    draws_max: int  # for one node
    draw_by_weight: Stage  # optional; given the node's seed
    is_weighed: int  # whether that stage has taken in this tree's features
    knows_constants: int  # whether the node's constant features have been found
    recent_constants: int  # eight times a running mean of those that a batch has met


class Batch(Struct):
    size: int
    capacity: int  # features that may be drawn for it
    keys: Int32s  # slots by `stride`; each slot's are padded to a whole vector with copies of its first
    stride: int
    room: int
    feature: Int32s  # by slot, like the rest
    seed: Int64s
    kind: Int32s
    low: Int32s  # no key is lower, though none need be as low
    high: Int32s
    cut: Float64s  # the threshold of a random cut


class Best(Struct):
    """The node's best split so far."""

    gain: float
    slot: int  # -1 when it came from an earlier batch
    key: int  # the highest that goes left
    keys: Int32s
    kept_keys: Int32s  # room for them, once their batch is overwritten
    lane_gain: Reals  # these three are for best_by_lane.py
    lane_slot: Int32s
    lane_key: Int32s
    feature: int
    seed: int
    kind: int
    cut: float


class Tree(Nodes):
    """The tree being grown."""

    n_nodes: int
    table_size: int
    table_room: int
