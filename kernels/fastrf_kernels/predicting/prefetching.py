"""Fetch what later blocks need while this one is compared. Asked for all at once, it would be waited for."""

import numpy as np

from ..compile.kernel import inline
from ..compile.structs import CACHE_LINE, Bytes
from ..simd.lanes import WIDTH
from ..simd.numbers import lesser, round_up
from ..simd.pointers import prefetch, view
from .job import Block, Job

_NODES_PER_ROW_MAX = 32  # in a larger tree, a chunk's rows would not touch most of the cache lines
_CACHED_KEYS = 1 << 18
_WALKER_BYTES = 2 * CACHE_LINE // WIDTH  # that are fetched of each kind, in a step


@inline
def plan_prefetches(job: Job, block: Block, row: int, n_rows: int) -> None:
    """The block's share of the next trees, and the next block's keys, unless the cache holds the whole chunk's."""
    starts, first_tree = job.forest.node_start, block.first_tree + block.n_trees
    first = starts[first_tree]
    size = starts[lesser(first_tree + job.tree_batch, job.forest.n_trees)] - first
    size *= size < _NODES_PER_ROW_MAX * n_rows * job.tree_batch
    job.next_node_byte = 8 * (first + size * row // n_rows)
    job.stop_node_byte = 8 * (first + size * (row + block.n_rows) // n_rows)
    job.next_key_byte = 4 * job.block_keys * (row // job.block_rows + 1) * (row + block.n_rows < n_rows)
    is_uncached = n_rows > job.block_rows and n_rows // job.block_rows * job.block_keys > _CACHED_KEYS
    job.stop_key_byte = job.next_key_byte + 4 * job.block_keys * is_uncached


@inline
def claim_prefetches(job: Job, n_walkers: int, cached: Bytes) -> tuple[Bytes, Bytes]:
    """Where a step's nodes and keys start. Once either is all fetched, memory that is cached anyway stands in."""
    nodes = view(job.forest.words, np.uint8) + job.next_node_byte if job.next_node_byte < job.stop_node_byte else cached
    keys = view(job.keys, np.uint8) + job.next_key_byte if job.next_key_byte < job.stop_key_byte else cached
    job.next_node_byte += round_up(n_walkers, WIDTH) * _WALKER_BYTES
    job.next_key_byte += round_up(n_walkers, WIDTH) * _WALKER_BYTES
    return nodes, keys


@inline
def prefetch_for_vector(claimed: tuple[Bytes, Bytes], first_walker: int) -> None:
    nodes, keys = claimed[0] + first_walker * _WALKER_BYTES, claimed[1] + first_walker * _WALKER_BYTES
    prefetch(nodes)
    prefetch(nodes + CACHE_LINE)
    prefetch(keys)
    prefetch(keys + CACHE_LINE)


@inline
def prefetch_remaining_nodes(job: Job) -> None:
    for byte in range(job.next_node_byte, job.stop_node_byte, CACHE_LINE):
        prefetch(view(job.forest.words, np.uint8) + byte)
