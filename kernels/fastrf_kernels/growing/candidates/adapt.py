"""Adapt proposed ranks to missing values and to levels, so that the search for a threshold serves them too."""

from ...compile.kernel import Stage, run_stage, step
from ...compile.structs import Bytes, Int32s
from ...forest.arrays import CATEGORY
from ..state import Batch, Node
from ..workspace import Workspace
from .categories import new_level_orderer
from .missing import try_missing_on_both_sides
from .scored import RowScores, is_scored, new_row_scores, new_score_keyer


class _Adapter(Stage):
    node: Node
    batch: Batch
    n_levels: Int32s  # by feature, like the next
    has_missing: Bytes
    order_levels: Stage  # optional, like the next two
    row_scores: RowScores
    key_by_scores: Stage


def new_adapter(workspace: Workspace) -> Stage:
    inputs = workspace.inputs
    adapter = _Adapter(
        run=_adapt,
        node=workspace.node,
        batch=workspace.batch,
        n_levels=inputs.levels,
        has_missing=inputs.ranks.has_missing,
    )
    if inputs.has_levels:
        adapter.order_levels = new_level_orderer(workspace)
    if workspace.scores:
        adapter.set(row_scores=workspace.shared(new_row_scores), key_by_scores=new_score_keyer(workspace))
    return adapter


@step
def _adapt(adapter: _Adapter) -> int:
    """Gives the number of candidates that turn out to be constant."""
    batch, n_constant = adapter.batch, 0
    for slot in range(batch.size):
        feature = batch.feature[slot]
        if is_scored(adapter.row_scores, feature):
            n_constant += run_stage(adapter.key_by_scores, slot)
        elif adapter.n_levels[feature]:
            batch.kind[slot] = CATEGORY
            if batch.high[slot] - batch.low[slot] > 1:
                run_stage(adapter.order_levels, slot)
        elif batch.low[slot] == 0 and adapter.has_missing[feature]:
            try_missing_on_both_sides(batch, slot, adapter.node.size)
    return n_constant
