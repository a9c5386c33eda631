"""Ways to give a node's rows keys, so that a split is a threshold on them."""
