"""Work on single trees: viewing, printing, pruning, and the multiway grower."""
