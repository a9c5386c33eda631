"""Send many rows down packed trees. A block of rows steps through one tree together, so their loads overlap."""

from typing import Any

import numpy as np

from ..matrix import read_along_row
from ..runtime import lanes
from ..runtime.compiler import inline, step
from ..runtime.machine import count_bits, is_set, lesser, on_stack, pick, unaligned
from ..runtime.structs import Elements, Int32s
from .job import Job
from .routing import add_leaf

BLOCK = 256
_BLOCK_ROOM = BLOCK + 32
_ROWS_AT_ONCE, _STEPS_AT_ONCE = 8, 4


@step
def descend_chunk(job: Job, chunk: int) -> None:
    first = chunk * job.chunk_rows
    size = lesser(job.chunk_rows, job.matrix.n_rows - first)
    stride, mask = _fill_keys(job, first, size)
    rows, leaves = on_stack(_BLOCK_ROOM, np.int32), on_stack(_BLOCK_ROOM, np.int32)
    for tree in range(job.forest.n_trees):
        words, start = job.packed.words + 2 * job.forest.node_start[tree], 0
        while start < size:
            count, start = _next_block(job, tree, first, start, size, rows)
            _descend(job, words, (stride, mask), rows, count, leaves)
            _record(job, tree, first, rows, count, leaves)


@inline
def _fill_keys(job: Job, first: int, size: int) -> tuple[int, int]:
    """Turn the chunk into keys. Give the stride of its rows, and the mask that takes a node to its key.

    If the chunk holds NaN, each row is written twice, with NaN lowest and highest: the node's NaN bit picks one.
    """
    n_features, second_copy, x = job.forest.n_features, 1 << job.packed.feature_bits, job.x
    stride, row = n_features, 0
    while row < size:
        read_along_row(job.matrix, first + row, x)
        keys, missing = job.keys + row * stride, 0
        for j in range(0, n_features, lanes.WIDTH):
            values = lanes.convert(lanes.load(x + j), job.real)
            word = lanes.reinterpret(values, job.element)
            lanes.store(keys + j, lanes.where(word < 0, 0 - (word & job.magnitude), word))
            missing |= lanes.bits(values == values) ^ 0xFFFF
        if missing and stride == n_features:
            stride, row = second_copy + n_features, 0
            continue
        if job.levels:
            for j in range(n_features):
                if job.n_levels[j]:
                    keys[j] = np.int64(x[j]) if 0 <= x[j] < job.bits - 2 else job.bits - 2
        if stride != n_features:
            for j in range(n_features):
                absent, has_levels = x[j] != x[j], job.levels and job.n_levels[j] != 0
                keys[second_copy + j] = pick(absent, job.bits - 1 if has_levels else job.infinity + 1, keys[j])
                keys[j] = pick(absent, job.bits - 1 if has_levels else -job.magnitude, keys[j])
        row += 1
    return stride, (second_copy << (stride != n_features)) - 1


@inline
def _next_block(job: Job, tree: int, first: int, start: int, size: int, rows: Int32s) -> tuple[int, int]:
    """List the next rows for this tree. Give their number, and where to go on from."""
    count = 0
    while start < size and count <= BLOCK - lanes.WIDTH:
        chosen = lanes.positions() < size - start
        if is_set(job.out_of_bag):
            marks = unaligned(job.out_of_bag + (tree * job.tree_bytes + (first + start >> 3)), np.uint16)
            chosen &= (np.int32(marks) >> lanes.positions() & 1) != 0
        lanes.store(rows + count, lanes.compress(lanes.positions() + start, chosen))
        count, start = count + count_bits(lanes.bits(chosen)), start + lanes.WIDTH
    return count, start


@inline
def _descend(job: Job, words: Elements, layout: tuple[int, int], rows: Int32s, count: int, leaves: Int32s) -> None:
    (stride, mask), keys, distance_shift = layout, job.keys, job.packed.feature_bits + 2
    offsets, nodes, places = on_stack(_BLOCK_ROOM, np.int32), on_stack(_BLOCK_ROOM, np.int32), on_stack(_BLOCK_ROOM, np.int32)
    moving = on_stack(_BLOCK_ROOM, np.int32)
    for i in range(0, count, lanes.WIDTH):
        lanes.store(offsets + i, lanes.load(rows + i) * stride)
        lanes.store(nodes + i, 0)
        lanes.store(places + i, lanes.positions() + i)
    while count:
        lanes.store(offsets + count, 0)
        lanes.store(nodes + count, 0)
        for _ in range(_STEPS_AT_ONCE):
            for group in range(0, count, _ROWS_AT_ONCE):
                for i in range(_ROWS_AT_ONCE):
                    nodes[group + i] = _advance(job, words, np.uint32(nodes[group + i]), keys + np.uint32(offsets[group + i]), mask, distance_shift)
        kept = 0
        for i in range(count):
            node, place = nodes[i], places[i]
            leaves[place], nodes[kept], places[kept], offsets[kept] = node, node, place, offsets[i]
            kept += words[2 * node + 1] != 0
        count = kept


@inline
def _advance(job: Job, words: Elements, node: Any, keys: Elements, mask: int, distance_shift: int) -> int:
    threshold, word = words[2 * node], np.int64(words[2 * node + 1])
    key = keys[word & mask]
    right = np.int64(key > threshold)
    if job.levels:
        right = pick(word >> distance_shift - 1 & 1 != 0, threshold >> (key & job.bits - 1) & 1, right)
    return node + (word >> distance_shift) + right


@inline
def _record(job: Job, tree: int, first: int, rows: Int32s, count: int, leaves: Int32s) -> None:
    forest, start, n_values = job.forest, job.forest.node_start[tree], job.forest.n_values
    if is_set(job.leaves):
        out = job.leaves + (tree * job.matrix.n_rows + first)
        for i in range(count):
            out[rows[i]] = leaves[i]
        return
    sums, words, amounts = job.sums + first * n_values, job.packed.words + 2 * start, forest.threshold + start
    if n_values == 1:
        for i in range(count):
            sums[rows[i]] += amounts[leaves[i]]
    else:
        for i in range(count):
            vote, own = words[2 * leaves[i]] - (job.infinity + 2), sums + rows[i] * n_values
            if vote >= 0:
                own[vote] += 1
            else:
                add_leaf(forest, tree, start + leaves[i], own)
    if is_set(job.n_votes):
        for i in range(count):
            job.n_votes[first + rows[i]] += 1
