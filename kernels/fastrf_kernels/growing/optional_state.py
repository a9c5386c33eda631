"""Working memory of the optional steps."""

from ..compile.structs import Address, Bytes, Float64s, Int32s, Int64s, Struct, Uint16s
from ..data.matrix import Matrix
from ..data.sorting import Sorter


class Levels(Struct):
    """By level, but for `present`, which lists those of a node."""

    present: Int32s
    both: Int64s  # 0 between uses
    weight: Float64s
    score: Float64s
    key: Int32s
    direction: Float64s  # by channel
    table: Float64s  # few levels by channels


class Scorer(Struct):
    """For the columns that are split by the scores of their levels."""

    score_start: Int64s  # these three are the forest's own arrays
    level_scores: Uint16s
    fold_scores: Uint16s
    at_random: int  # whether levels are put in a random order instead
    column_of: Int32s  # by feature: its place among the scored ones, or -1
    row_scores: Uint16s  # scored columns by rows: what the bag's rows are split by
    folds: Bytes  # these five are by row of the bag
    weights: Float64s
    amounts: Float64s
    channels: Int32s
    places: Int32s  # of their levels in the run of scores
    seed: int  # of the tree and the column
    channels_by_feature: Int64s  # one, but for three or more classes
    n_channels: int
    means: Float64s  # by channel
    variance: float
    prior_rows: float
    direction: Float64s  # by class, output or channel
    channel_of: Int32s  # by class
    tallies: Float64s
    sorter: Sorter


class Sweep(Struct):
    left: Float64s  # by channel
    channel_of: Int32s  # by class
    centre: float  # a side's mean is centre + per_amount * amount / weight
    per_amount: float
    lower: Float64s  # these three are by node, under monotonic constraints
    upper: Float64s
    middle: Float64s
    position: Int32s  # for absolute error, by output: each row's position in the order of targets...
    ordered: Float64s  # ...and in that order: weight, amount, and amount per weight
    links: Int32s
    sides: Float64s  # for each cut: the loss, then the left and the right median


class Values(Struct):
    """For candidates that are read from X instead of from ranks."""

    gather: Address
    column: Float64s
    projected: Float64s
    centre: Float64s  # by feature, like spread
    spread: Float64s
    chance_start: Int64s  # running totals of each pool feature's chance to be drawn
    taken: Int64s
    terms: Float64s


class Columns(Struct):
    """Sparse X by columns, and the entries that a node has in them."""

    start: Int64s
    row: Int32s
    value: Float64s
    place_of: Int32s  # by row of X
    in_pool: Int64s  # this and the next are bit sets of features
    present: Int64s
    listed: Int32s
    count: Int32s  # by feature; 0 between uses
    entry_place: Int32s
    entry_value: Float64s
    by_rows_below: int  # the node weight under which reading its rows beats reading columns
    random_cuts: int


class Contrast(Matrix):
    """The real rows, then as many synthetic ones. Only single cells can be read."""

    real: Matrix
    seed: int


class BagRecord(Struct):
    """Trees by `room`: the distinct rows of each bag in the order of their leaves, and their copies."""

    rows: Int32s
    copies: Int32s
    room: int


class Queue(Struct):
    """Splits or candidates that wait to be chosen."""

    gain: Float64s
    score: Float64s
    fields: Int32s
