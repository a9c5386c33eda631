"""What a model keeps of its training rows."""

import zlib
from typing import Any, NamedTuple

import numpy as np

from fastrf_kernels import Response, Sampling


class Training(NamedTuple):
    """What it takes to draw the bags again, and to know the training rows when they are handed back."""

    sampling: Sampling
    weight: np.ndarray | None  # sample_weight times class_weight, or what the draw left of it
    scales_rows: bool  # whether that weight multiplied the copies in a bag; otherwise it acted on the draw
    x_print: int
    y_print: int
    reweighed: bool = False  # each bag had weights of its own

    @property
    def scaling_weight(self) -> np.ndarray | None:
        return self.weight if self.scales_rows else None

    def equals(self, other: "Training | None") -> bool:
        return _are_equal(self, other)


def _are_equal(first: Any, second: Any) -> bool:
    if isinstance(first, tuple) or isinstance(second, tuple):
        return type(first) is type(second) and all(map(_are_equal, first, second))
    return np.array_equal(first, second)


def scored_y(response: Response) -> np.ndarray:
    """Encoded y, with any event flags as a second column."""
    return response.y if response.events is None else np.c_[response.y, response.events]


def checksum(y: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(y, "<f8").data)
