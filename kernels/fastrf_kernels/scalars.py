"""NumPy scalars as plain Python numbers."""

from typing import Any

import numpy as np


def plain_number(value: Any) -> Any:
    """Anything else is given back as it is. A float32 of 0.1 stands for 0.1, not for 0.10000000149."""
    if not isinstance(value, np.generic):
        return value
    if isinstance(value, np.floating):
        return float(str(value))
    return value.item() if isinstance(value, np.integer | np.bool_) else value
