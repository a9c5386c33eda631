"""X as kernels read it: cells, ranks and a fingerprint."""
