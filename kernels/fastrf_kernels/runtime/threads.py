"""Run a step once for each of many tasks, on several threads.

One `prange` driver serves every kernel, since it calls them by address. Each thread has a struct of its own and
takes the next task from a shared counter, so results never depend on who ran what.
"""

import multiprocessing
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeAlias

import numba
import numpy as np

from .compiler import Step, call, step
from .machine import fetch_add, int64, struct_at
from .structs import Address, Int64s, Struct

Progress: TypeAlias = Callable[[int], object] | None  # told how many more tasks are done
_NEXT, _DONE = 0, 8
_POLL_SECONDS = 0.1
_importing_process = os.getpid()


class Worker(Struct):
    """The base of a thread's struct. A step whose tasks are long returns early once `cancelled` is set."""

    cancelled: int


class Team(Struct):
    task: Address
    n_tasks: int
    n_workers: int
    workers: Int64s
    counters: Int64s


@step
def _work(team: Team, worker: int) -> None:
    while True:
        task = fetch_add(team.counters + _NEXT, 1)
        if task >= team.n_tasks:
            return
        if call(team.task, struct_at(team.workers[worker]), task):
            fetch_add(team.counters + _NEXT, team.n_tasks)
        fetch_add(team.counters + _DONE, 1)


def _spread(team: int, work: int, n_workers: int) -> None:
    for worker in numba.prange(n_workers):
        call(work, struct_at(team), int64(worker))


_drive = Step(_spread, parallel=True)


def thread_count(n_jobs: int | None) -> int:
    """None is Numba's thread count, -1 all of its threads, -2 all but one."""
    most = numba.config.NUMBA_NUM_THREADS
    if n_jobs == 0:
        raise ValueError("n_jobs=0 would use no thread; pass None, a positive count or -1")
    if n_jobs is None:
        return numba.get_num_threads() if _numba_threads_are_safe() else most
    return min(n_jobs, most) if n_jobs > 0 else max(1, most + 1 + n_jobs)


def _numba_threads_are_safe() -> bool:
    """Numba's workqueue layer aborts when two threads enter it, and GNU OpenMP kills a forked child."""
    is_child = os.getpid() != _importing_process or multiprocessing.parent_process() is not None
    return not is_child and threading.current_thread() is threading.main_thread()


def run(task: Step, workers: Sequence[Struct], n_tasks: int, long: bool = True, progress: Progress = None) -> int:
    """Call `task(worker, i)` for each i below `n_tasks`, and give the number run. None starts after one has given 1.

    Kernels cannot see Ctrl-C, so a `long` job runs beside this thread, which watches for it and reports progress.
    """
    workers = workers[: max(1, n_tasks)]
    team = Team(task=task, n_tasks=n_tasks, n_workers=len(workers), counters=np.zeros(16, np.int64))
    team.workers = np.array([worker.address for worker in workers], np.int64)
    jobs: list[Callable[[], object]]
    _work.address  # noqa: B018 (compile on this thread, where Ctrl-C is seen)
    if len(workers) > 1 and _numba_threads_are_safe():
        numba.get_num_threads()  # starts the thread layer, which the driver's code links to
        _drive.address  # noqa: B018
        jobs = [lambda: _drive_team(team)]
    else:
        jobs = [lambda i=i: _work(team, i) for i in range(len(workers))]  # type: ignore[misc]
    if len(jobs) == 1 and not (long or progress):
        jobs[0]()
    else:
        _watch(jobs, team, workers, progress)
    return int(team.counters[_DONE])


def _drive_team(team: Team) -> None:
    usual = numba.get_num_threads()
    numba.set_num_threads(team.n_workers)
    _drive(team, _work.address, team.n_workers)
    numba.set_num_threads(usual)


def _watch(jobs: list[Callable[[], object]], team: Team, workers: Sequence[Struct], progress: Progress) -> None:
    reported = 0
    with ThreadPoolExecutor(len(jobs)) as pool:  # leaving it waits for the kernels, whose arrays must outlive them
        try:
            running = {pool.submit(job) for job in jobs}
            while running:
                running = wait(running, _POLL_SECONDS).not_done
                done = int(team.counters[_DONE])
                if progress and done > reported:
                    progress(done - reported)
                    reported = done
        except BaseException:
            team.n_tasks = 0
            for worker in workers:
                if isinstance(worker, Worker):
                    worker.cancelled = 1
            raise
