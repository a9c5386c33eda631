"""Run a step once for each of many tasks, on several threads.

One `prange` driver serves every kernel, since it calls them by address. Where Numba's thread layer is not safe, plain
threads do the same work. Each thread has a struct of its own and takes the next task from a shared counter, so results
never depend on who ran what.
"""

import functools
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeAlias

import numba
import numpy as np

from ..compile.kernel import Step, call, step, struct_at
from ..compile.structs import Address, Int64s, Struct
from ..simd.numbers import int64
from ..simd.pointers import fetch_add
from .thread_layer import is_safe_to_use

Progress: TypeAlias = Callable[[int], object] | None  # told how many more tasks are done
_NEXT, _DONE = 0, 8  # places of the counters, on cache lines of their own
_POLL_SECONDS = 0.1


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


def run(task: Step, workers: Sequence[Struct], n_tasks: int, long: bool = True, progress: Progress = None) -> int:
    """Call `task(worker, i)` for each i below `n_tasks`, and give the number run. None starts after one has given 1.

    Kernels cannot see Ctrl-C, so a `long` job runs beside this thread, which watches for it and reports progress.
    """
    if not workers:
        raise ValueError("threads must be at least 1")
    workers = workers[: max(1, min(n_tasks, numba.config.NUMBA_NUM_THREADS))]
    team = Team(task=task, n_tasks=n_tasks, n_workers=len(workers), counters=np.zeros(16, np.int64))
    team.workers = np.array([worker.address for worker in workers], np.int64)
    _work.address  # noqa: B018 (compile on this thread, where Ctrl-C is seen)
    jobs: list[Callable[[], object]]
    if len(workers) > 1 and is_safe_to_use():
        _drive.address  # noqa: B018
        jobs = [functools.partial(_drive_team, team)]
    else:
        jobs = [functools.partial(_work, team, index) for index in range(len(workers))]
    must_watch = progress is not None or (long and threading.current_thread() is threading.main_thread())
    if len(jobs) == 1 and not must_watch:
        jobs[0]()
    else:
        _run_on_threads(jobs, must_watch, team, workers, progress)
    return int(team.counters[_DONE])


def _drive_team(team: Team) -> None:
    usual = numba.get_num_threads()
    numba.set_num_threads(team.n_workers)
    try:
        _drive(team, _work.address, team.n_workers)
    finally:
        numba.set_num_threads(usual)


class _Job(threading.Thread):
    """A thread that keeps its exception for the caller."""

    def __init__(self, function: Callable[[], object]) -> None:
        super().__init__()
        self.function, self.finished = function, threading.Event()
        self.error: BaseException | None = None

    def run(self) -> None:
        try:
            self.function()
        except BaseException as error:
            self.error = error
        finally:
            self.finished.set()


def _run_on_threads(
    functions: Sequence[Callable[[], object]],
    must_watch: bool,
    team: Team,
    workers: Sequence[Struct],
    progress: Progress,
) -> None:
    started: list[_Job] = []
    try:
        for function in functions[: None if must_watch else -1]:
            with suppress(RuntimeError):  # the system allows no more threads, or Python is shutting down
                (job := _Job(function)).start()
                started.append(job)
        if not (must_watch and started):
            functions[-1]()
        reported = 0
        for job in started:
            is_finished = False
            while not is_finished:
                is_finished = job.finished.wait(_POLL_SECONDS)
                n_done = int(team.counters[_DONE])
                if progress and n_done > reported:
                    progress(n_done - reported)
                    reported = n_done
            if job.error:
                raise job.error
    except BaseException:
        team.n_tasks = 0
        for worker in workers:
            if isinstance(worker, Worker):
                worker.cancelled = 1
        raise
    finally:
        for job in started:  # the kernels' arrays must outlive them
            job.finished.wait()
