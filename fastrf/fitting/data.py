"""The arguments of a fit, once they are read."""

from typing import NamedTuple

import numpy as np

from fastrf_kernels import Inputs, Response

from ..model.task import Task
from ..tables.schema import Schema
from ..tables.targets import Classes


class Data(NamedTuple):
    """X and y, encoded."""

    inputs: Inputs
    response: Response
    schema: Schema
    classes: Classes
    task: Task
    groups: np.ndarray | None = None  # a code for each row
    class_factors: np.ndarray | None = None  # by row: the part of its weight that is its class's, if classes differ
