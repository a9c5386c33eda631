import os

import pytest

os.environ.setdefault("NUMBA_NUM_THREADS", "2")  # tests compare one thread with two, on any machine
os.environ["MPLBACKEND"] = "Agg"


@pytest.fixture
def kept_sparse(monkeypatch):
    """Even narrow sparse X gets the sparse search."""
    monkeypatch.setattr("fastrf_kernels.growing.sparse_input._DENSE_COLUMNS_MAX", 0)
    monkeypatch.setattr("fastrf_kernels.growing.sparse_input._DENSE_SHARE_MIN", 2)
