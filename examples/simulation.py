"""A forest as the learned part of a simulation: pendulums whose acceleration it predicts at every step."""

import numba
import numpy as np

import fastrf
from fastrf.embed import predict_row

STEP = 0.01


@numba.njit(parallel=True, cache=True)
def simulate(arrays, states, n_steps):
    """Advance each row of (angle, speed) in place."""
    accelerations = np.empty((len(states), 1))
    for index in numba.prange(len(states)):
        state, acceleration = states[index], accelerations[index]
        for _ in range(n_steps):
            predict_row(arrays, state, acceleration)
            state[1] += STEP * acceleration[0]
            state[0] += STEP * state[1]


def true_acceleration(states):
    return -np.sin(states[:, 0]) - 0.2 * states[:, 1]


observed = np.random.default_rng(0).uniform(-2, 2, (20_000, 2))
forest = fastrf.RandomForestRegressor(30, random_state=0).fit(observed, true_acceleration(observed))

learned = np.column_stack([np.linspace(-1.5, 1.5, 100), np.zeros(100)])
exact = learned.copy()
simulate(forest.arrays_, learned, 500)
for _ in range(500):
    exact[:, 1] += STEP * true_acceleration(exact)
    exact[:, 0] += STEP * exact[:, 1]
print(f"After 500 steps the angles are within {np.abs(learned - exact)[:, 0].max():.3f} of the exact ones.")
