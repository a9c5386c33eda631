"""The fitted trees as flat arrays: their layout, editing and validation."""
