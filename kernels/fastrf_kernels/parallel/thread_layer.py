"""Numba's thread layer belongs to the whole process, so it is used only where that can harm nobody.

Its "workqueue" form aborts the process when two threads enter it, and GNU OpenMP kills a forked child whose parent
has used it.
"""

import functools
import multiprocessing
import os
import threading

import numba


def _started_layer() -> str | None:
    try:
        return numba.threading_layer()
    except ValueError:
        return None


# A layer that was running before this import may have been inherited through a fork.
_owning_process = None if _started_layer() else os.getpid()


def is_safe_to_use() -> bool:
    is_child = os.getpid() != _owning_process or multiprocessing.parent_process() is not None
    if is_child or threading.current_thread() is not threading.main_thread() or numba.config.DISABLE_JIT:
        return False
    return start() != "workqueue"


@functools.cache
def start() -> str:
    """Start the layer, which the parallel driver's code links to, and give its name."""
    start_method = multiprocessing.get_start_method(allow_none=True)
    numba.get_num_threads()
    multiprocessing.set_start_method(start_method, force=True)  # Numba fixes it, after which the host could not
    return numba.threading_layer()


def numba_thread_count() -> int:
    """What `numba.set_num_threads` has set for this thread, or else Numba's most."""
    return numba.get_num_threads() if _started_layer() else numba.config.NUMBA_NUM_THREADS
