"""Kernels check no bounds. These are the sizes that they can index, and the ways to check what comes from outside."""

import numpy as np

ROWS_MAX = 2**30 - 32
FEATURES_MAX = 2**30
VALUES_MAX = 2**20


def require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"the model is damaged: {what} is out of range")


def require_array(array: object, dtype: type, shape: tuple[int, ...], what: str) -> None:
    require(
        isinstance(array, np.ndarray) and array.dtype == dtype and array.shape == shape, f"the type or size of {what}"
    )


def require_whole(number: object, least: int, most: int, what: str) -> None:
    require(isinstance(number, int | np.integer) and least <= number <= most, what)


def are_below(values: np.ndarray, stop: np.ndarray | float) -> bool:
    """Whether all are from 0 to below `stop`."""
    return bool(np.all((values >= 0) & (values < stop)))
