"""Fits with complex parameters and residuals, against the same fits written in parts."""

import numpy as np
import pytest
import scipy.optimize

import pullback as pb

W = np.geomspace(0.1, 10, 9)
NOISE = 0.01 * np.exp(7j * np.arange(9) ** 2)


def impedance(w, r, c):
    return 0.5 + r / (1 + 1j * w * r * c)


def parts(z):
    return np.concatenate([z.real, z.imag])


def test_complex_residuals_of_real_parameters():
    z, sigma = impedance(W, 2, 0.3) + NOISE, np.linspace(1, 2, 9)
    joined = lambda w, r, c: parts(impedance(w, r, c))
    for given, doubled in (
        (None, None),
        (sigma, np.tile(sigma, 2)),
        (np.diag(sigma**2), np.tile(sigma, 2)),
    ):
        expected = scipy.optimize.curve_fit(joined, W, parts(z), sigma=doubled)
        for got, wanted in zip(
            pb.optim.curve_fit(impedance, W, z, sigma=given), expected, strict=True
        ):
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-12)
    fit = pb.optim.least_squares(lambda p: (impedance(W, *p) - z) / sigma, np.ones(2))
    np.testing.assert_allclose(fit.covariance, expected[1], rtol=1e-4, atol=1e-12)


def test_complex_parameters_of_a_linear_model():
    design = np.c_[np.ones(9), np.exp(1j * W)]
    y = design @ [1 + 2j, -3j] + NOISE
    best, (squares,), *_ = np.linalg.lstsq(design, y)
    errors = np.sqrt(squares / 14 * np.diag(np.linalg.inv(design.conj().T @ design)).real)
    fit = pb.optim.least_squares(lambda p: design @ p - y, np.zeros(2, complex))
    np.testing.assert_allclose(fit.params, best)
    np.testing.assert_allclose(fit.stderr, errors * (1 + 1j))
    lowest = pb.optim.minimize(
        lambda p: pb.sum(abs(design @ p["a"] - y) ** 2), {"a": np.zeros(2, complex)}
    )
    np.testing.assert_allclose(lowest.params["a"], best)
    found, covariance = pb.optim.curve_fit(lambda w, a, b: a + b * np.exp(1j * w), W, y, [0j, 0j])
    np.testing.assert_allclose(found, best)
    np.testing.assert_allclose(covariance, fit.covariance, atol=1e-15)


def test_a_real_entry_of_p0_stays_real():
    model = lambda w, a, k: a * np.exp(1j * k * w)
    found, covariance = pb.optim.curve_fit(model, W, model(W, 1 + 2j, 0.1) + NOISE, [1j, 0.0])
    assert covariance.shape == (3, 3) and found[1].imag == 0
    np.testing.assert_allclose(found, [1 + 2j, 0.1], atol=0.02)


def test_a_complex_bound_limits_each_part():
    f = lambda z: z - (3 + 4j)
    assert pb.optim.least_squares(f, 0j, bounds=(None, complex(1, np.inf))).params == pytest.approx(
        1 + 4j
    )
    for start, bound in ((0j, 1.0), (0.0, 1 + 1j)):
        with pytest.raises(TypeError, match="both be real or both be complex"):
            pb.optim.least_squares(f, start, bounds=(None, bound))


def test_an_undetermined_part_is_named():
    fit = pb.optim.least_squares(lambda p: pb.real(p["z"]) - W, {"z": 1j})
    assert "params['z'].imag" in fit.message
