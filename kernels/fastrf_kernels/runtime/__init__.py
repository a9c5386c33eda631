"""What every kernel stands on: compilation, its disk cache, structs, pointers, vectors and threads."""
