"""Split small nodes 16 at a time, one in each lane of a vector. state.py says how they are laid out."""
