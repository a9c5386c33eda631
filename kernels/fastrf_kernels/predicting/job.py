"""What one thread needs to send a chunk of rows down a forest, by either method."""

from typing import NamedTuple

from ..compile.kernel import inline
from ..compile.structs import Address, Bytes, Float64s, Int32s, Struct
from ..data.matrix import Matrix
from ..forest.arrays import Nodes
from .packing import Packed

BLOCK = 256  # rows
TREE_BATCH_MAX = 16  # trees


class Block(NamedTuple):
    """Some rows, and the batch of trees that they go down together."""

    first_tree: int
    n_trees: int
    first_row: int
    n_rows: int
    keys: Int32s


class ScoredKeys(Struct):
    """Working memory and steps of scored.py."""

    features: Int32s
    n_features: int
    places: Int32s  # scored features by the block's rows: where the row's level is among a tree's scores
    start: int  # in the job's keys, of the batch's scores: features by trees by rows
    write: Address
    redirect: Address


class Job(Struct):
    forest: Nodes
    matrix: Matrix
    chunk_rows: int
    x: Float64s  # one row
    feature_of: Int32s  # these two are set if the forest is narrowed to some columns of sparse X
    column_of: Int32s
    out_of_bag: Bytes  # optional, from Bags.out_of_bag_bits: the only rows that each tree sees
    tree_bytes: int
    sums: Float64s  # either this, rows by values, is added to...
    n_votes: Int32s  # (with the number of trees that saw each row, under out_of_bag)
    leaves: Int32s  # ...or this, trees by rows, is written
    packed: Packed
    tree_batch: int  # trees that the rows go down together
    node_bits: int  # of a walker
    keys: Int32s  # the chunk, as blocks of features by rows
    block_rows: int  # BLOCK, or fewer where the keys of so many would not fit the cache
    block_keys: int
    key_mask: int  # takes a node's second word to its feature's place in a block
    inexact: int  # whether some value of the chunk lies strictly between two keys
    fill_keys: Address  # given the chunk's first row and its size
    written: Int32s  # the places of the keys that sparse X has stored
    n_written: int
    n_uncleared: int  # keys, which the thread clears before its first chunk of sparse X
    step_exactly: Address  # these two are set only where float32 keys may not decide
    restart_ties: Address
    next_node_byte: int  # these four are for prefetching.py
    stop_node_byte: int
    next_key_byte: int
    stop_key_byte: int
    scored: ScoredKeys
    has_scores: int


@inline
def slot_of(walker: int, node_bits: int) -> int:
    """The tree's place in the batch times BLOCK, plus the row's in the block."""
    return (walker & 0xFFFFFFFF) >> node_bits
