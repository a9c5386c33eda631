"""Clocks, memory readings and tables for the side-by-side commands. Memory is read from Linux's /proc."""

import ctypes
import gc
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

THREADS = 2
_REPEAT_SECONDS = 1


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def best_time(job: Callable[[], Any], most: int = 1000) -> tuple[float, Any]:
    """The least of the runs that start within a second, so every job has the same chance of a quiet spell."""
    times: list[float] = []
    while len(times) < most and sum(times) < _REPEAT_SECONDS:
        result = None
        seconds, result = timed(job)
        times.append(seconds)
    return min(times), result


def _resident(field: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def with_peak(job: Callable[[], Any], beyond_start: bool = True) -> tuple[int, Any]:
    """The most bytes resident during the job."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, result = _resident("VmRSS"), job()
    return _resident("VmHWM") - before * beyond_start, result


def in_new_process(function: Callable[..., Any], *arguments: Any, **environment: str) -> Any:
    """Run a module's function alone, so that no thread pool or freed memory of another library is about."""
    module = sys.modules[function.__module__].__spec__.name
    script = f"import json, {module} as m; print('\\n' + json.dumps(m.{function.__name__}(*{arguments!r})))"
    done = subprocess.run(
        [sys.executable, "-c", script], env={**os.environ, **environment}, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 0.9995 else ("ms", 1e3) if seconds >= 0.9995e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def print_row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(names)
    print_row(["---"] * len(names))
