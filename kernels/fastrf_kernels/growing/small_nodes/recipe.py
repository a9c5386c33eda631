"""The stages that split small nodes together."""

from ...compile.kernel import Stage
from ..node import Splitter
from ..workspace import Workspace
from .adapt import new_adapter, new_score_describer
from .bounds import new_bounds
from .levels import new_level_lister
from .queues import Queues, new_queues
from .random_cuts import new_cut_stages
from .ranks import new_rank_reader
from .search import new_search
from .split import new_split
from .summaries import new_summariser
from .write import new_writer


def new_small_node_stages(workspace: Workspace, splitter: Splitter) -> Queues:
    search, queues = new_search(workspace), new_queues(workspace)
    queues.split = new_split(
        workspace,
        splitter,
        summarise=new_summariser(workspace),
        write=new_writer(workspace, splitter),
        list_levels=new_level_lister(workspace) if workspace.unscored_levels.any() else None,
        **(new_cut_stages if workspace.settings.random_cuts else _rank_stages)(workspace, search),
        **(new_bounds(workspace) if workspace.criterion.is_monotonic else {}),
    )
    return queues


def _rank_stages(workspace: Workspace, search: Stage) -> dict[str, Stage | None]:
    search = new_adapter(workspace, search) if workspace.inputs.needs_adapting else search
    describe = new_score_describer(workspace) if workspace.scores else None
    return {"try_feature": new_rank_reader(workspace, search), "describe": describe}
