"""Compile every step, in every specialisation that common input needs."""

import importlib
import pkgutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .compile import cache
from .compile.kernel import Step
from .data.matrix import Stored
from .growing.criteria import CRITERIA
from .growing.criteria.squared import GINI, SQUARED_ERROR
from .parallel import thread_layer
from .simd.permute import can_permute

_STORED = [Stored.like(np.empty(0, dtype)) for dtype in (np.float32, np.float64, np.int64, np.int32, np.uint8)]
_IN_CELLS = [stored.in_narrow_cells for stored in _STORED]
_WIDE = list(dict.fromkeys(CRITERIA.values()))
_SEVERAL = SQUARED_ERROR.specialised("has_several_outputs")
_BOUNDED = [criterion for criterion in _WIDE if not criterion.needs_the_sweep]
_BOUNDED += [_SEVERAL, *(criterion.specialised("is_monotonic") for criterion in (GINI, SQUARED_ERROR))]
_NARROW = [criterion.narrowed for criterion in _BOUNDED]
# By the end of a step's full name.
_TRAITS: dict[str, list[Any]] = {
    "matrix._read_dense": _STORED,
    "matrix.gather_column": _STORED + _IN_CELLS,
    "matrix.read_pairs": _STORED,
    "matrix._read_sparse_cell": _STORED[:2],
    "cells._gather_cells": _IN_CELLS,
    "cells._permute_cells": _IN_CELLS[:2] if can_permute() else [],
    "random_cuts._propose": _IN_CELLS[:2],
    "random_cuts._try_feature": _IN_CELLS[:2],
    "sparse.descend_sparse_rows": _STORED[:2],
    "sparse.fill_sparse_keys": _STORED[:2],
    "permutation._permute_tree": _STORED,
    "rows.average_rows": _STORED[:2],
    "rows.descend_rows_in_place": _STORED[:2],
    "classes._summarise": [criterion for criterion in _BOUNDED + _NARROW if not criterion.is_regression],
    "targets._summarise": [criterion for criterion in _BOUNDED if criterion.is_regression],
    "all_cuts._search": _BOUNDED + _NARROW,
    "general._summarise": _WIDE,
    "splitting.search._search": _BOUNDED + _NARROW,
    "small_nodes.search._search": _NARROW,
    "summaries._summarise_classes": [criterion for criterion in _NARROW if not criterion.is_regression],
    "summaries._summarise_targets": [criterion for criterion in _NARROW if criterion.is_regression],
    "levels._search_subsets": _NARROW,
    "bounds._pass_on_bounds": [criterion for criterion in _NARROW if criterion.is_monotonic],
    "split._split": _NARROW,
    "write._write": _NARROW,
    "small_sort.search_small_sort": _NARROW,
    "sweep._sweep_batch": _WIDE,
    "sparse._search": _WIDE,
    "categories._order_levels": [*_WIDE, *_BOUNDED],
}


def compile_everything() -> Path:
    """Gives the folder that holds the result."""
    thread_layer.start()
    for step in _all_steps():
        step.address  # noqa: B018
    for folder in cache.folders():
        if folder.is_dir():
            return folder
    raise OSError(f"none of {[str(folder.parent) for folder in cache.folders()]} is writable; set NUMBA_CACHE_DIR")


def _all_steps() -> Iterator[Step]:
    for module in pkgutil.walk_packages([str(cache.PACKAGE)], f"{cache.PACKAGE.name}."):
        if module.name.startswith(f"{cache.__package__}."):  # of the two compilers, only one may be importable
            continue
        for step in vars(importlib.import_module(module.name)).values():
            if isinstance(step, Step):
                name = f"{step.function.__module__}.{step.function.__name__}"
                listed = [traits for end, traits in _TRAITS.items() if name.endswith(f".{end}")]
                yield from map(step.given, listed[0]) if listed else [step]
