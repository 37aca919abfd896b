import numpy as np

import dose_times


def test_the_optimised_times_halve_the_miss_and_no_nudge_improves_them():
    target = dose_times.Target(np.array([0.0, 14, 24]), np.array([5.0, 2]))
    miss = lambda times: float(dose_times.mean_square_miss(times, target))
    best = dose_times.optimise(target)
    assert miss(best) < miss(dose_times.even_times(target)) / 2
    for nudge in 0.2 * np.vstack([np.eye(5), -np.eye(5)]):
        assert miss(np.maximum(best + nudge, 0)) > miss(best) - 1e-3
