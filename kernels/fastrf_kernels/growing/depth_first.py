"""Split nodes from the root down, each left subtree before its right. Small nodes wait, to be split together."""

from ..compile.kernel import Stage, run_stage, step
from ..parallel.tasks import Worker
from ..simd.numbers import int64
from ..simd.pointers import is_set
from .node import Splitter, split_node
from .places import Place, Stack, add_children, new_stack, pop, push
from .workspace import Workspace


class _DepthFirst(Stage):
    splitter: Splitter
    stack: Stack  # of right children, and of leaves that small nodes have handed back


def new_depth_first(workspace: Workspace, splitter: Splitter) -> Stage:
    return _DepthFirst(run=_grow, splitter=splitter, stack=workspace.shared(new_stack))


@step
def _grow(stage: _DepthFirst, worker: Worker) -> None:
    splitter, stack = stage.splitter, stage.stack
    place = Place(0, 0, 0, splitter.node.bag.size, 0)
    while not worker.cancelled:
        n_left = split_node(splitter, place)
        if n_left:
            place, right = add_children(splitter.tree, place, n_left)
            push(stack, right)
            continue
        if is_set(splitter.queues) and (splitter.queues.full or stack.size == 0):
            run_stage(splitter.queues, int64(stack.size == 0))
        if stack.size == 0:
            return
        place = pop(stack)
