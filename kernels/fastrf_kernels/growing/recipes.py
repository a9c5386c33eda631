from .candidates import propose_ranks
from .grower import grow_depth_first
from .scores import score_for
from .search import search
from .state import Recipe
from .summaries import *

def equip(grower, inputs, settings, sampling):
    c = settings.criterion
    grower.ranks = inputs.ranks
    if c == "squared_error":
        grower.recipe = Recipe(grow=grow_depth_first, summarise=summarise_targets, propose=propose_ranks, search_narrow=search.given(score_for(c, True)), search_wide=search.given(score_for(c, False)))
    else:
        s = score_for(c, grower.real_weight is None)
        grower.recipe = Recipe(grow=grow_depth_first, summarise=summarise_classes.given(s), propose=propose_ranks, search_narrow=search.given(s), search_wide=search.given(s))
