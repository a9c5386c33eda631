"""Which random numbers serve which purpose. Saved models draw their bags again, so these never change.

A seed gives any number of independent draws, by index. A *stream* is a draw that is itself used as a seed.
"""

# Of a tree's seed.
BAG = 0
SUBSPACE = 1
NODES = 2
PERMUTATIONS = 3
SYNTHETIC_ROWS = 4
FOLD_OF_ROW = 5
HELD_OUT = 6  # of the seed that a round of trees shares
LEVEL_SCORES = 7
WITHIN_GROUPS = 8

# Of a node's seed. Indices from 0 upwards draw its candidates.
NEXT_NODE = -1
DETAILS = -2  # and downwards: one for each random cut, or for each channel of a direction among levels
CHOICE_AMONG_BEST = -(1 << 40)
