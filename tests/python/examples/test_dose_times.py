import numpy as np

import dose_times


def test_the_optimised_times_halve_the_miss_and_no_nudge_improves_them():
    target = dose_times.Target(np.array([0.0, 14, 24]), np.array([5.0, 2]))
    miss = lambda times: float(dose_times.mean_square_miss(times, target))
    best = dose_times.optimise(target)
    assert miss(best) < miss(dose_times.even_times(target)) / 2
    for nudge in 0.2 * np.vstack([np.eye(5), -np.eye(5)]):
        assert miss(np.maximum(best + nudge, 0)) > miss(best) - 1e-3
    assert [count for _, count in dose_times.together(best, target)] == [2, 1, 1, 1]


def test_two_tablets_at_one_time_are_drawn_as_two():
    target = dose_times.Target(np.array([0.0, 24]), np.array([5.0]))
    times = np.array([0, 0.001, 5, 9, 18])
    row = dose_times.plot(target, {"even": dose_times.even_times(target), "best": times}).axes[-1]
    marks = np.concatenate([line.get_xydata() for line in row.lines])
    assert marks.round().tolist() == [[0, 0], [0, 1], [5, 0], [9, 0], [18, 0]]
    assert [text.get_text().strip() for text in row.texts] == ["2 tablets"]
