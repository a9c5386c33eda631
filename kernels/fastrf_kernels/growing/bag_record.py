"""Keep each tree's bag, leaf by leaf. The grower has it in that form, and finding it again would be slow."""

import numpy as np

from ..compile.kernel import Stage, step
from ..compile.structs import Int32s, Struct
from .state import Bag, Tree
from .workspace import Workspace


class BagRecord(Struct):
    """Trees by `room`: the distinct rows of each bag in the order of their leaves, and their copies."""

    rows: Int32s
    copies: Int32s
    room: int


class _Recorder(Stage):
    bag: Bag
    tree: Tree
    record: BagRecord
    first_row: Int32s  # by node: where its rows start in the bag


def new_bag_record(n_trees: int, most_rows: int) -> BagRecord:
    rows, copies = np.empty((2, n_trees, most_rows), np.int32)
    return BagRecord(rows=rows, copies=copies, room=most_rows)


def new_recorder(workspace: Workspace, record: BagRecord) -> Stage:
    first_row = np.zeros(2 * workspace.room, np.int32)
    return _Recorder(run=_record, bag=workspace.bag, tree=workspace.tree, record=record, first_row=first_row)


@step
def _record(recorder: _Recorder, index: int) -> None:
    tree = recorder.tree
    record = recorder.record
    first_row = recorder.first_row
    at = index * record.room
    for node in range(tree.n_nodes):
        left = tree.child[node]
        if left:
            first_row[left] = first_row[node]
            first_row[left + 1] = first_row[node] + tree.count[left]
            continue
        for i in range(first_row[node], first_row[node] + tree.count[node]):
            record.rows[at] = recorder.bag.rows[i]
            record.copies[at] = recorder.bag.copies[i]
            at += 1
