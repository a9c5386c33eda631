"""Call a fitted forest from your own Numba code."""

from fastrf_kernels.embed import predict_row

__all__ = ["predict_row"]
