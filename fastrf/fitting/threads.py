"""How many threads `n_jobs` means, here and now. It is never kept, since a model may move to another machine."""

import functools
import os
import sys

import joblib
import numba

from fastrf_kernels import numba_thread_count


def thread_count(n_jobs: int | None) -> int:
    """None and -1 are all the threads that this caller may use, -2 all but one."""
    if n_jobs == 0:
        raise ValueError("n_jobs=0 would use no thread; pass None, a positive count or -1")
    if n_jobs is not None and n_jobs > 0:
        return min(int(n_jobs), numba.config.NUMBA_NUM_THREADS)
    allowed = min(numba_thread_count(), _usable_cores(os.getpid()), _dask_worker_threads())
    return max(1, allowed + 1 + int(n_jobs or -1))


@functools.cache
def _usable_cores(process: int) -> int:
    """Within CPU affinity and a container's quota. Reading those takes longer than a small prediction."""
    return joblib.cpu_count()


def _dask_worker_threads() -> int:
    try:
        return sys.modules["distributed"].get_worker().state.nthreads
    except (KeyError, AttributeError, ValueError):  # Dask is not imported, or this is not one of its tasks
        return sys.maxsize
