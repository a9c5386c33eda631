"""The integrated Brier score, with rows weighted by their inverse chance of being uncensored (Graf et al., 1999)."""

import numpy as np


def integrated_brier_score(times: np.ndarray, events: np.ndarray, survival: np.ndarray, grid: np.ndarray) -> float:
    """`survival` is rows by the increasing times of the grid."""
    distinct, ranks = np.unique(times, return_inverse=True)
    died, censored = np.bincount(ranks, events), np.bincount(ranks, ~events)
    at_risk = np.cumsum((died + censored)[::-1])[::-1] - died  # an event comes before censoring at the same time
    uncensored = np.r_[1, np.cumprod(1 - censored / np.maximum(at_risk, 1))]
    inverse = np.divide(1, uncensored, out=np.zeros(len(uncensored)), where=uncensored > 0)
    scores, of_event = [], events * inverse[ranks + 1]
    for time, predicted, of_survivor in zip(grid, survival.T, inverse[np.searchsorted(distinct, grid, "right")]):
        scores.append(np.mean(np.where(times <= time, predicted**2 * of_event, (1 - predicted) ** 2 * of_survivor)))
    return float(np.trapezoid(scores, grid) / (grid[-1] - grid[0]))
