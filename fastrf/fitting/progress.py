"""A progress bar for long jobs."""

from collections.abc import Iterator
from contextlib import contextmanager

from fastrf_kernels import Progress


@contextmanager
def progress_bar(verbose: int, total: int | None, unit: str) -> Iterator[Progress]:
    if not verbose:
        yield None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=unit) as bar:
        yield bar.update
