"""Forest-RC: candidates are random linear combinations of standardised inputs.

A projection has no presorted ranks. Its keys are its values on a grid of 2^30 steps across the node's range, which
the histogram search takes as they are. Its terms follow from its seed, so only the winner's are kept.
"""

import numpy as np

from ...compile.kernel import Stage, inline, step, subroutine
from ...compile.structs import Float64s, Int32s, Int64s
from ...data.matrix import cell
from ...forest.arrays import LINEAR, LINEAR_TERM, TERM_CENTRE, TERM_COLUMN, TERM_FACTOR, TERM_LEVEL_SEED
from ...forest.routing import in_subset, term_value
from ...forest.thresholds import midpoint
from ...sampling.random import random_below, random_bits, random_fraction
from ...simd import lanes
from ...simd.lanes import WIDTH
from ...simd.numbers import greater, int64, lesser
from ..leaves import claim_table
from ..partition import nearest_keys
from ..plan import FEW_LEVELS, LEVELS_MAX
from ..state import Batch, Best, Node, Pool, Tree
from ..workspace import Workspace
from .cells import Reader, new_reader, read_column
from .pool import n_draws_left

_KEY_MAX = 2**30 - 1
_INPUT_DRAW, _FACTOR_DRAW, _SUBSET_DRAW, _DRAWS_PER_TERM = range(4)


class _Projector(Stage):
    node: Node
    pool: Pool  # its size is the number of tries
    batch: Batch
    best: Best
    tree: Tree
    reader: Reader
    n_inputs: int  # at the start of the pool
    n_terms: int
    many_levels: int  # a column with more is drawn as often as a numeric one
    n_levels: Int32s  # these three are by feature
    centre: Float64s
    spread: Float64s
    chance_start: Int64s  # running totals of each input's chance to be drawn
    taken: Int64s  # the places of the inputs drawn so far, in order
    terms: Float64s
    projected: Float64s


def new_projector(workspace: Workspace) -> _Projector:
    settings, pool = workspace.settings, workspace.pool
    n_features = workspace.inputs.X.shape[1]
    raw = np.where(workspace.inputs.levels > 0, 0.5, 0), np.ones(n_features)
    centre, spread = workspace.standardisation or raw
    n_inputs = pool.size
    pool.size = 4 * (settings.max_features + len(centre)) + 16  # constant projections do not count as candidates
    return _Projector(
        run=_propose,
        node=workspace.node,
        pool=pool,
        batch=workspace.batch,
        best=workspace.best,
        tree=workspace.tree,
        reader=new_reader(workspace),
        n_inputs=n_inputs,
        n_terms=settings.combined,
        many_levels=FEW_LEVELS if settings.score_levels else LEVELS_MAX,
        n_levels=workspace.inputs.levels,
        centre=centre,
        spread=spread,
        chance_start=np.zeros(len(centre) + 1, np.int64),
        taken=np.empty(settings.combined, np.int64),
        terms=np.empty(settings.combined * LINEAR_TERM),
        projected=np.zeros(workspace.room),
    )


def new_projection_proposer(workspace: Workspace) -> Stage:
    return workspace.shared(new_projector)


def new_projection_describer(workspace: Workspace) -> Stage:
    return workspace.shared(new_projector).replace(run=_describe)


@step
def _propose(projector: _Projector, wanted: int) -> None:
    node = projector.node
    pool = projector.pool
    batch = projector.batch
    if node.index == 0:
        for place in range(projector.n_inputs):
            n_levels = projector.n_levels[pool.features[place]]
            chance = n_levels - 1 if 1 < n_levels <= projector.many_levels else 1
            projector.chance_start[place + 1] = projector.chance_start[place] + chance
    batch.size = 0
    while batch.size < wanted and n_draws_left(pool) > 0:
        slot = batch.size
        batch.seed[slot] = random_bits(node.seed, pool.n_drawn)
        pool.n_drawn += 1
        _draw_terms(projector, batch.seed[slot], projector.terms)
        _project(projector)
        batch.feature[slot] = projector.terms[TERM_COLUMN]
        batch.kind[slot] = LINEAR
        batch.low[slot], batch.high[slot] = 0, _KEY_MAX
        batch.size += _quantise(projector.projected, node.size, batch.keys + slot * batch.stride)


@subroutine
def _draw_terms(projector: _Projector, seed: int, terms: Float64s) -> None:
    """Distinct inputs, a column of I levels being I - 1 times as likely as a numeric one."""
    starts = projector.chance_start
    n_tickets = starts[projector.n_inputs]
    for count in range(projector.n_terms):
        first_draw = _DRAWS_PER_TERM * count
        place = _take_input(projector, random_below(seed, first_draw + _INPUT_DRAW, n_tickets), count)
        n_tickets -= starts[place + 1] - starts[place]
        feature = projector.pool.features[place]
        term = terms + count * LINEAR_TERM
        term[TERM_COLUMN] = feature
        term[TERM_CENTRE] = projector.centre[feature]
        term[TERM_FACTOR] = (2 * random_fraction(seed, first_draw + _FACTOR_DRAW) - 1) / projector.spread[feature]
        term[TERM_LEVEL_SEED] = _proper_subset(
            random_bits(seed, first_draw + _SUBSET_DRAW), projector.n_levels[feature]
        )


@inline
def _take_input(projector: _Projector, ticket: int, n_taken: int) -> int:
    """The place in the pool of the input that holds the ticket, among those not yet taken."""
    starts, taken, at = projector.chance_start, projector.taken, 0
    while at < n_taken and ticket >= starts[taken[at]]:
        ticket += starts[taken[at] + 1] - starts[taken[at]]
        at += 1
    has_equal_chances = starts[projector.n_inputs] == projector.n_inputs
    place, size = (ticket, 1) if has_equal_chances else (0, projector.n_inputs)
    while size > 1:
        half = size >> 1
        place += half * (starts[place + half] <= ticket)
        size -= half
    for later in range(n_taken, at, -1):
        taken[later] = taken[later - 1]
    taken[at] = place
    return place


@inline
def _proper_subset(seed: int, n_levels: int) -> int:
    """A level seed that sends some of the levels each way; 0 for a numeric column."""
    while n_levels:
        seed = random_below(seed, 0, 1 << 52) + 1  # so that a float64 holds it
        for level in range(1, lesser(n_levels, 64) + (n_levels == 1)):
            if in_subset(seed, level) != in_subset(seed, 0):
                return seed
    return 0


@inline
def _project(projector: _Projector) -> None:
    node, projected = projector.node, projector.projected
    for i in range(0, node.size, WIDTH):
        lanes.store(projected + i, 0)
    for count in range(projector.n_terms):
        term = projector.terms + count * LINEAR_TERM
        values = read_column(projector.reader, int64(term[TERM_COLUMN]), node.rows, node.size)
        if term[TERM_LEVEL_SEED]:
            for i in range(node.size):
                projected[i] += term_value(values[i], term, 0)
            continue
        for i in range(0, node.size, WIDTH):  # term_value, 16 rows at a time
            part = (lanes.load(values + i) - term[TERM_CENTRE]) * term[TERM_FACTOR]
            is_finite = part - part == 0
            lanes.store(projected + i, lanes.load(projected + i) + lanes.where(is_finite, part, 0))


@inline
def _quantise(projected: Float64s, size: int, keys: Int32s) -> bool:
    """Says whether the projection varies."""
    lows = highs = lanes.splat(projected[0])
    for i in range(0, size, WIDTH):
        chunk = lanes.where(lanes.first(size - i), lanes.load(projected + i), projected[0])
        lanes.store(projected + i, chunk)
        lows = lanes.minimum(lows, chunk)
        highs = lanes.maximum(highs, chunk)
    low = lanes.smallest(lows)
    factor = _KEY_MAX / (lanes.largest(highs) - low)
    for i in range(0, size, WIDTH):
        lanes.store(keys + i, lanes.convert((lanes.load(projected + i) - low) * factor, np.int32))
    return 0 < factor < np.inf


@step
def _describe(projector: _Projector) -> None:
    node = projector.node
    best = projector.best
    tree = projector.tree
    tree.threshold[node.index] = tree.table_size
    entry = claim_table(tree, 1 + projector.n_terms * LINEAR_TERM)
    terms = entry + 1
    _draw_terms(projector, best.seed, terms)
    # Rows that share a key may differ a little, so the two sides' nearest values are found among all of theirs.
    key_below, key_above = nearest_keys(best, node.size)
    low, high = -np.inf, np.inf
    for i in range(node.size):
        if best.keys[i] == key_below or best.keys[i] == key_above:
            value = 0.0
            for term in range(0, projector.n_terms * LINEAR_TERM, LINEAR_TERM):
                column = int64(terms[term + TERM_COLUMN])
                value += term_value(cell(projector.reader.matrix, node.rows[i], column), terms, term)
            low, high = (greater(low, value), high) if best.keys[i] == key_below else (low, lesser(high, value))
    entry[0] = midpoint(low, high)
