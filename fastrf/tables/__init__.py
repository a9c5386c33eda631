"""From arrays and frames to the one numeric matrix that the kernels read."""
