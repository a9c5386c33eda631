"""Vectors, pointers and single instructions: what kernels use that Numba does not offer."""
