"""What a model keeps of its training rows."""

from typing import Any, NamedTuple

import numpy as np

from fastrf_kernels.sampling.bags import Sampling


class Training(NamedTuple):
    """What it takes to draw the bags again, and to know the training rows when they are handed back."""

    sampling: Sampling
    weight: np.ndarray | None  # sample_weight times class_weight, or what the draw left of it
    scales_rows: bool  # whether that weight multiplied the copies in a bag; otherwise it acted on the draw
    x_print: int
    y_print: int
    reweighed: bool = False  # each bag had weights of its own

    def equals(self, other: "Training | None") -> bool:
        return _are_equal(self, other)


def _are_equal(first: Any, second: Any) -> bool:
    if isinstance(first, tuple) or isinstance(second, tuple):
        return type(first) is type(second) and all(map(_are_equal, first, second))
    return np.array_equal(first, second)


def checksum(y: np.ndarray, events: np.ndarray | None = None) -> int:
    y = y if events is None else np.c_[y, events]
    return zlib.crc32(np.ascontiguousarray(y, "<f8").data)
