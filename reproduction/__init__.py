"""Repeat the experiments of Breiman's "Random Forests" (2001): `python -m reproduction [data folder]`."""
