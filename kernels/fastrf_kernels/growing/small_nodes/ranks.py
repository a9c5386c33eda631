"""Try a feature on 16 nodes by its ranks."""

import numpy as np

from ...compile.kernel import Stage, call, run_stage, step
from ...data.chunks import Field, field_of, rank_in
from ...data.ranks import Ranks
from ...simd import lanes
from ...simd.lanes import WIDTH
from ...simd.numbers import INT32_MAX, int64
from ...simd.pointers import view
from ..candidates.cells import ranks_of
from ..candidates.pool import likely_next_feature
from ..candidates.ranks import PLAIN_SPLIT
from ..state import Node, Pool
from ..workspace import Workspace
from .kept_chunks import KeptChunks, new_kept_chunks, word_of_rows
from .state import SmallNodes, new_small_nodes


class _RankReader(Stage):
    nodes: SmallNodes
    node: Node  # this and the next tell which column to fetch ahead
    pool: Pool
    ranks: Ranks
    search: Stage
    chunks: KeptChunks


def new_rank_reader(workspace: Workspace, search: Stage) -> Stage:
    nodes, ranks = workspace.shared(new_small_nodes), ranks_of(workspace)
    chunks = new_kept_chunks(nodes, ranks.by_row, ranks.row_bytes, last_chunk_word=INT32_MAX)  # they are padded
    return _RankReader(
        run=_try_feature,
        nodes=nodes,
        node=workspace.node,
        pool=workspace.pool,
        ranks=ranks,
        search=search,
        chunks=chunks,
    )


@step
def _try_feature(reader: _RankReader) -> None:
    nodes, ranks, n_rows = reader.nodes, reader.ranks, reader.nodes.n_rows
    if WIDTH * n_rows > ranks.by_column_above:
        rows, next_feature = view(nodes.rows, np.int32), likely_next_feature(reader.pool, reader.node.seed)
        call(
            ranks.read_column_words,
            ranks,
            nodes.feature,
            next_feature,
            rows,
            WIDTH * n_rows,
            view(nodes.keys, np.int32),
        )
        field, low_words, high_words = Field(0, 0, 0, int64(ranks.field_mask[nodes.feature]), 0), nodes.keys, nodes.keys
    else:
        field = field_of(ranks, nodes.feature)
        low_words = high_words = word_of_rows(reader.chunks, field.low_word)
        if field.high_mask:
            high_words = word_of_rows(reader.chunks, field.high_word)
        if not lanes.bits((rank_in(field, low_words[n_rows], high_words[n_rows]) != 0) & (nodes.n_wanted > 0)):
            return
    keys, low, high = nodes.keys, lanes.splat(np.int32(INT32_MAX)), lanes.splat(np.int32(0))
    for i in range(n_rows):
        key = keys[i] = rank_in(field, low_words[i], high_words[i])
        low, high = lanes.minimum(low, key), lanes.maximum(high, key)
    is_searched = (low != high) & (nodes.n_wanted > 0)
    nodes.low, nodes.high, nodes.kind = low, high, lanes.splat(np.int32(PLAIN_SPLIT))
    nodes.is_searched = lanes.convert(is_searched, np.int32)
    nodes.n_wanted -= nodes.is_searched
    if lanes.bits(is_searched):
        run_stage(reader.search)
