"""Read a survival forest's y: an event flag and a time for each row."""

from typing import Any

import numpy as np

from .reading import NUMBER, Found, read_array
from .sources import as_source


def read_outcomes(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Gives the times and the flags."""
    if isinstance(y, np.ndarray) and y.dtype.names:
        names, columns = list(y.dtype.names), [read_array(y[name], name) for name in y.dtype.names]
    elif hasattr(y, "columns"):
        source = as_source(y)
        names, columns = source.names or [], [source.read(index) for index in range(source.shape[1])]
    else:
        names, columns = [], []
    if len(names) != 2 or columns[0].data.ndim != 1:
        raise ValueError("y must be a record array or a frame of two columns: first the event flag, then the time")
    events, times = map(_numbers, columns, names)
    if len(times) != n_rows:
        raise ValueError(f"Found inconsistent numbers of samples: X has {n_rows} rows, but y has {len(times)}")
    if not np.isin(events, (0, 1)).all():
        if np.isin(times, (0, 1)).all():
            raise ValueError(
                f"y's columns look swapped: the event flag, {names[1]!r}, must come before the time, {names[0]!r}"
            )
        raise ValueError(
            f"y's first column, {names[0]!r}, must hold 1 or True for an event, and 0 or False for censoring"
        )
    if times.min() < 0 or times.max() == np.inf:
        raise ValueError(f"y's times, {names[1]!r}, must be finite and not negative")
    return times, events == 1


def _numbers(found: Found, name: object) -> np.ndarray:
    if found.gaps.any():
        raise ValueError(f"y's column {name!r} has a missing value in row {found.gaps.argmax()}; drop such rows")
    if found.kind != NUMBER:
        raise ValueError(f"y's column {name!r} must hold numbers or booleans, not {found.kind} values")
    return found.data.astype(np.float64)
