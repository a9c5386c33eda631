"""Summarise a node: its weight, impurity and prediction, and the whole numbers that each row adds to a search's sums.

Each of these steps gives 1 if the node is impure.
"""
