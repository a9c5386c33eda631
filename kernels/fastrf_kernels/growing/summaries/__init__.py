"""Turn a node's targets into the whole-number sums that a search reads."""
