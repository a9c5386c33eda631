"""Keep each tree's bag, leaf by leaf. The grower has it in that form, and finding it again would be slow."""

import numpy as np

from ..compile.kernel import step
from .optional_state import BagRecord
from .state import Grower


def new_bag_record(n_trees: int, most_rows: int) -> BagRecord:
    rows, copies = np.empty((2, n_trees, most_rows), np.int32)
    return BagRecord(rows=rows, copies=copies, room=most_rows)


@step
def record_bag(grower: Grower, index: int) -> None:
    tree, record, first_row = grower.tree, grower.bag_record, grower.pending
    first_row[0], at = 0, index * record.room
    for node in range(grower.n_nodes):
        left = tree.child[node]
        if left:
            first_row[left], first_row[left + 1] = first_row[node], first_row[node] + tree.count[left]
            continue
        for i in range(first_row[node], first_row[node] + tree.count[node]):
            record.rows[at], record.copies[at] = grower.rows[i], grower.copies[i]
            at += 1
