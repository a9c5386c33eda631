"""What a tree reads of X: its values, and its presorted ranks. An unsupervised forest adds synthetic rows to both."""

import numpy as np

from ...compile.kernel import call, inline
from ...compile.structs import Address, Float64s, Int32s, Struct
from ...data.matrix import Matrix, Stored, gather_column
from ...data.ranks import Ranks
from ..synthetic import gather_synthetic, new_synthesiser
from ..workspace import Workspace


class Reader(Struct):
    """Reads a column of X for some rows."""

    matrix: Matrix
    gather: Address
    values: Float64s


def matrix_of(workspace: Workspace) -> Matrix:
    return workspace.shared(new_synthesiser).matrix if workspace.inputs.contrast else workspace.inputs.matrix


def ranks_of(workspace: Workspace) -> Ranks:
    return workspace.shared(new_synthesiser).ranks if workspace.inputs.contrast else workspace.inputs.ranks


def new_reader(workspace: Workspace) -> Reader:
    gather = gather_synthetic if workspace.inputs.contrast else gather_column.given(Stored.like(workspace.inputs.X))
    return Reader(matrix=matrix_of(workspace), gather=gather, values=np.zeros(workspace.room))


@inline
def read_column(reader: Reader, feature: int, rows: Int32s, size: int) -> Float64s:
    call(reader.gather, reader.matrix, rows, size, feature, reader.values)
    return reader.values
