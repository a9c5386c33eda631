"""Data that fits a worker: send it to each one, and share out the trees."""

import dataclasses
from concurrent.futures import CancelledError
from typing import Any

import numpy as np
from distributed import Client

from fastrf_kernels.forest.arrays import join_forests
from fastrf_kernels.growing.rounds import grow_forest
from fastrf_kernels.parallel.tasks import Progress

from ..fitting.data import Data
from ..fitting.progress import progress_bar
from ..fitting.steps import as_model, finish, plan_forest

_TASKS_PER_THREAD = 2
_ATTEMPTS = 3


def fit_by_spreading(forest: Any, data: Data, client: Client) -> Any:
    plan = plan_forest(forest, data)
    n_tasks = min(len(plan.seeds), _TASKS_PER_THREAD * max(1, sum(client.nthreads().values())))
    if not n_tasks:
        return finish(forest, data, plan, None)
    # A worker's tasks share its copy, which they presort once. Each task has one thread.
    cargo = _Cargo((dataclasses.replace(data.inputs, threads=1), plan.response, plan.settings, plan.sampling))
    with progress_bar(forest.verbose, len(plan.seeds), "tree") as progress:
        grown = _grow_batches(client, cargo, np.array_split(plan.seeds, n_tasks), progress)
    return finish(forest, data, plan, as_model(data, plan, join_forests(grown)))


def _grow_batches(client: Client, cargo: "_Cargo", batches: list[np.ndarray], progress: Progress) -> list[Any]:
    grown: list[Any] = []
    for attempt in range(_ATTEMPTS):  # Dask reruns a lost task, but cannot replace scattered data that died with it
        [sent] = client.scatter([cargo], broadcast=True, hash=False)
        try:
            for future in [client.submit(_grow, sent, seeds, pure=False) for seeds in batches[len(grown) :]]:
                grown.append(future.result())
                if progress:
                    progress(len(batches[len(grown) - 1]))
            break
        except CancelledError:
            if attempt == _ATTEMPTS - 1:
                raise
    return grown


@dataclasses.dataclass(frozen=True)
class _Cargo:
    arguments: tuple[Any, ...]

    def __sizeof__(self) -> int:
        X = self.arguments[0].X
        return 2 * (X.nbytes if isinstance(X, np.ndarray) else 2 * X.data.nbytes)  # with its ranks


def _grow(cargo: _Cargo, seeds: np.ndarray) -> Any:
    inputs, response, settings, sampling = cargo.arguments
    return grow_forest(inputs, response, settings, sampling, seeds)
