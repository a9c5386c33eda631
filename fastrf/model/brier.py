"""The Brier score, with rows weighted by their inverse chance of being uncensored (Graf et al., 1999).

A row that is censored at some time was seen alive at it. So its fate at that time is known, as is that of a row with
an event then, and both are weighted by the chance of not being censored *before* it.
"""

import numpy as np

_QUANTILES = np.linspace(0.1, 0.9, 50)


def default_grid(times: np.ndarray) -> np.ndarray:
    """Where nearly all rows end at one time, such as the end of a study, the distinct times give the grid."""
    grid = np.unique(np.quantile(times, _QUANTILES))
    return grid if len(grid) > 1 else np.unique(np.quantile(np.unique(times), _QUANTILES))


def integrated_brier_score(times: np.ndarray, events: np.ndarray, survival: np.ndarray, grid: np.ndarray) -> float:
    """`survival` is rows by the increasing times of the grid. One time gives the score at it."""
    distinct, ranks = np.unique(times, return_inverse=True)
    died, censored = np.bincount(ranks, events), np.bincount(ranks, ~events)
    at_risk = np.cumsum((died + censored)[::-1])[::-1] - died  # an event comes before censoring at the same time
    uncensored = np.r_[1, np.cumprod(1 - censored / np.maximum(at_risk, 1))]
    inverse = np.divide(1, uncensored, out=np.zeros(len(uncensored)), where=uncensored > 0)
    scores, of_event = [], events * inverse[ranks]
    for time, predicted, of_survivor in zip(grid, survival.T, inverse[np.searchsorted(distinct, grid)]):
        has_survived = np.where(events, times > time, times >= time)
        scores.append(np.mean(np.where(has_survived, (1 - predicted) ** 2 * of_survivor, predicted**2 * of_event)))
    return float(np.trapezoid(scores, grid) / (grid[-1] - grid[0]) if len(grid) > 1 else scores[0])
