"""Each feature beside its best-known peer: `python -m asv_bench.contests [topic ...]`."""

from typing import Any

from ..measuring import THREADS, duration, print_header, print_row

SHARED = {"n_estimators": 100, "n_jobs": THREADS, "random_state": 0}


def print_race_header(peer: str = "peer") -> None:
    print_header("job", "fastrf", peer, "speed-up", "quality: ours / theirs")


def print_race(job: str, ours: float, theirs: float, *quality: Any) -> None:
    scores = " / ".join(own if isinstance(own, str) else f"{own:.4g}" for own in quality)
    print_row([job, duration(ours), duration(theirs), f"{theirs / ours:.1f}×", scores])
