"""Small nodes wait in queues by size, until there are 16 that need about as many vectors."""

import numpy as np

from ...compile.kernel import Stage, inline, run_stage, step
from ...compile.structs import Bytes, Int32s, Int64s
from ...simd import lanes
from ...simd.lanes import WIDTH
from ...simd.numbers import greater, int64, lesser, lowest_bit
from ..places import PLACE_FIELDS, Place, load_place, store_place
from ..state import SMALL_ROWS_MAX, Node
from ..workspace import Workspace
from .state import SmallNodes, new_small_nodes

_LARGEST = 2, 3, 4, 6, 8, 12, 16, 24, 32, 40, 48, 64, 80, 96, 128, 160, SMALL_ROWS_MAX  # in each queue

_EXTENT_IN_ANY_TREE, _NODES_IN_TREE = 32, 64
_CHANNEL_ROWS_MAX, _COSTLY_CHANNEL_ROWS_MAX = 640, 80
_N_QUEUES = len(_LARGEST)
_QUEUE_OF = np.searchsorted(_LARGEST, np.arange(SMALL_ROWS_MAX + 1)).astype(np.uint8)
# A queue grows only while those of smaller nodes are under 16, and then by at most 32.
_LENGTH = 4 * WIDTH
_QUEUE_ROOM = PLACE_FIELDS * _LENGTH


class Queues(Stage):
    """Nodes are sorted by their *extent*. That is their rows, or without a bootstrap their weight, so that a row of
    weight 3 gives the same tree as three copies of it."""

    nodes: SmallNodes
    split: Stage  # given the number of lanes that are in use, and whether their nodes have two rows
    extent_in_any_tree: int
    channel_rows_max: int
    counts_weight: int
    queue_of: Bytes  # by extent
    lengths: Int64s
    places: Int32s  # queues by fields by `_LENGTH`
    full: int  # a bit for each queue that holds 16


def new_queues(workspace: Workspace) -> Queues:
    queues = Queues(
        run=_serve,
        nodes=workspace.shared(new_small_nodes),
        extent_in_any_tree=_EXTENT_IN_ANY_TREE,
        channel_rows_max=_COSTLY_CHANNEL_ROWS_MAX if workspace.criterion.has_costly_terms else _CHANNEL_ROWS_MAX,
        counts_weight=not workspace.sampling.draws.size,
        queue_of=_QUEUE_OF,
        lengths=np.zeros(_N_QUEUES, np.int64),
        places=np.empty(_N_QUEUES * _QUEUE_ROOM, np.int32),
    )
    if workspace.settings.search == "together":
        queues.set(extent_in_any_tree=SMALL_ROWS_MAX, channel_rows_max=SMALL_ROWS_MAX**2)
    return queues


@inline
def is_small_enough(queues: Queues, node: Node, extent: int) -> bool:
    """A small tree has too few of the larger nodes to fill the lanes. And here each channel costs a pass over the rows,
    which it does not in a histogram."""
    fills_lanes = extent <= greater(queues.extent_in_any_tree, node.root_weight / _NODES_IN_TREE)
    return (extent <= SMALL_ROWS_MAX) & fills_lanes & (extent * (node.n_channels - 1) <= queues.channel_rows_max)


@inline
def enqueue(queues: Queues, place: Place, extent: int) -> None:
    queue = int64(queues.queue_of[extent])
    length = queues.lengths[queue]
    store_place(queues.places + (queue * _QUEUE_ROOM + length), _LENGTH, place)
    queues.lengths[queue] = length + 1
    queues.full |= int64(length + 1 >= WIDTH) << queue


@step
def _serve(queues: Queues, is_last: int) -> None:
    """Full queues go smallest first, which keeps them all short. At a tree's end, the rest go largest first."""
    while True:
        if queues.full:
            queue = lowest_bit(queues.full)
        else:
            queue = _last_in_use(queues) if is_last else -1
            if queue < 0:
                return
            _top_up(queues, queue)
        count = lesser(queues.lengths[queue], WIDTH)
        length = queues.lengths[queue] = queues.lengths[queue] - count
        queues.full &= ~(int64(length < WIDTH) << queue)
        _give_lanes(queues.nodes, queues.places + (queue * _QUEUE_ROOM + length), count)
        run_stage(queues.split, count, int64(queue == 0))


@inline
def _last_in_use(queues: Queues) -> int:
    queue = _N_QUEUES - 1
    while queue >= 0 and queues.lengths[queue] == 0:
        queue -= 1
    return queue


@inline
def _top_up(queues: Queues, queue: int) -> None:
    """Lanes that would be idle take smaller nodes."""
    lengths, smaller = queues.lengths, queue - 1
    while smaller >= 0 and lengths[queue] < WIDTH:
        if lengths[smaller]:
            lengths[smaller] -= 1
            place = load_place(queues.places + (smaller * _QUEUE_ROOM + lengths[smaller]), _LENGTH)
            store_place(queues.places + (queue * _QUEUE_ROOM + lengths[queue]), _LENGTH, place)
            lengths[queue] += 1
        else:
            smaller -= 1


@inline
def _give_lanes(nodes: SmallNodes, fields: Int32s, count: int) -> None:
    """Idle lanes repeat the first node, so that they read valid rows."""
    is_used = lanes.first(count)
    nodes.index = lanes.where(is_used, lanes.load(fields), fields[0])
    nodes.parent = lanes.where(is_used, lanes.load(fields + _LENGTH), fields[_LENGTH])
    nodes.start = lanes.where(is_used, lanes.load(fields + 2 * _LENGTH), fields[2 * _LENGTH])
    nodes.size = lanes.where(is_used, lanes.load(fields + 3 * _LENGTH), fields[3 * _LENGTH])
    nodes.depth = lanes.where(is_used, lanes.load(fields + 4 * _LENGTH), fields[4 * _LENGTH])
