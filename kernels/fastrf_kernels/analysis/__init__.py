"""Kernels that ask questions of a fitted forest."""
