"""Every step, in every specialisation that common input needs."""

import importlib
import pkgutil
from pathlib import Path
from typing import Any

import numpy as np

from ..data.matrix import Stored
from ..growing.criteria.criterion import score_for
from ..parallel import thread_layer
from . import cache
from .kernel import Step

_STORED = [Stored.like(np.empty(0, dtype)) for dtype in (np.float32, np.float64, np.int64, np.int32, np.uint8)]
_SCORES = [score_for(name, narrow) for name in ("gini", "entropy", "squared_error") for narrow in (True, False)]
_TRAITS: dict[str, list[Any]] = {
    "_read_dense": _STORED,
    "gather_column": _STORED,
    "_permute_tree": _STORED,
    "average_rows": _STORED[:2],
    "descend_rows_in_place": _STORED[:2],
    "summarise_classes": [score for score in _SCORES if not score.regression],
    "search": _SCORES,
    **{name: [score for score in _SCORES if score.narrow_sums] for name in ("search_ordered", "search_few_keys")},
}


def compile_everything() -> Path:
    """Gives the folder that holds the result."""
    thread_layer.start()
    for module in pkgutil.walk_packages([str(cache.PACKAGE)], f"{cache.PACKAGE.name}."):
        for name, found in vars(importlib.import_module(module.name)).items():
            if isinstance(found, Step):
                for step in [found.given(traits) for traits in _TRAITS[name]] if name in _TRAITS else [found]:
                    step.address  # noqa: B018
    for folder in cache.folders():
        if folder.is_dir():
            return folder
    raise OSError(f"none of {[str(folder.parent) for folder in cache.folders()]} is writable; set NUMBA_CACHE_DIR")
