"""SciPy's calls on our arrays, against the same on NumPy's. It needs SCIPY_ARRAY_API=1."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import (
    fft,
    integrate,
    interpolate,
    linalg,
    ndimage,
    optimize,
    signal,
    spatial,
    special,
    stats,
)
from scipy.cluster import hierarchy, vq
from scipy.optimize import elementwise
from scipy.spatial.transform import Rotation

import pullback as pb

rng = np.random.default_rng(0)
X, A = rng.uniform(0.1, 0.9, 64), rng.normal(size=(6, 6))
T = np.linspace(0, 1, 64)


def holed(a):
    return a + (pb.asarray if isinstance(a, pb.Array) else np.asarray)(np.where(A > 1, np.nan, 0))


# SciPy computes these in our functions, or converts their results.
GIVING_OURS = [
    lambda x, a, t: [special.logsumexp(a, 0, abs(a)), special.log_softmax(x), special.softmax(a)],
    lambda x, a, t: [special.rel_entr(x, t + 1), special.gammainc(x, x), special.stdtr(3 * x, t)],
    lambda x, a, t: [stats.zscore(a), stats.variation(x), stats.skew(x), stats.entropy(x)],
    lambda x, a, t: [*stats.pearsonr(x, t), *stats.ttest_ind(x, t), *stats.normaltest(x)],
    lambda x, a, t: [stats.tmean(x, (0.2, 0.8)), *stats.bartlett(x, t), stats.quantile(x, 0.3)],
    lambda x, a, t: [signal.fftconvolve(x, t), signal.savgol_filter(x, 5, 2), signal.detrend(x)],
    lambda x, a, t: [signal.lfilter(x[:3], 1 + x[3:5], t), signal.sosfilt(a[:1] / a[0, 3], x[:6])],
    lambda x, a, t: [fft.fft(x), fft.irfft(x + 1j * t), fft.rfftn(a), fft.fftshift(x), fft.fft2(a)],
    lambda x, a, t: [vq.whiten(a), *vq.vq(a, a[:2]), hierarchy.linkage(a)],
    lambda x, a, t: [ndimage.gaussian_filter(a, 1), ndimage.distance_transform_edt(a > 0)],
    lambda x, a, t: [integrate.cumulative_trapezoid(x, t), interpolate.CubicSpline(t, x)(x)],
    lambda x, a, t: [interpolate.RBFInterpolator(a[:, :2], x[:6])(a[:, 2:4])],
    lambda x, a, t: [optimize.rosen(x), optimize.rosen_hess(x[:3]), linalg.block_diag(a, a)],
    lambda x, a, t: [Rotation.from_euler("xyz", x[:3]).as_quat()],
    lambda x, a, t: [special.gamma(x + 1j * t), special.erf(1j * x), special.xlogy(t, x + np.nan)],
    lambda x, a, t: [special.polygamma((4 * t).astype(int), x)],
    lambda x, a, t: [stats.rankdata(holed(a), axis=0, nan_policy=p) for p in ("omit", "propagate")],
]
# These write to their arrays, or know only NumPy's.
OTHERS = [
    lambda x, a, t: [stats.iqr(x), *stats.shapiro(x), *stats.linregress(x, t)],
    lambda x, a, t: [signal.hilbert(x), signal.resample(x, 32), *signal.welch(x, nperseg=16)],
    lambda x, a, t: [*signal.butter(2, x[0]), *signal.tf2zpk(x[:3], x[3:6]), signal.envelope(x)],
    lambda x, a, t: [signal.lombscargle(t, x, x + 1), signal.lfiltic(x[:2], x[2:4], t[:1])],
    lambda x, a, t: signal.peak_widths(x, signal.find_peaks(x)[0]),
    lambda x, a, t: [fft.dct(x), integrate.cumulative_simpson(x, x=t), integrate.simpson(x, x=t)],
    lambda x, a, t: [integrate.tanhsinh(lambda s: s * s, 0.0, x[:2]).integral],
    lambda x, a, t: [integrate.cubature(lambda s: s * s, t[:1], x[:1]).estimate],
    lambda x, a, t: [integrate.solve_ivp(lambda _, y: -x[0] * y, (0, 1), x[:2]).y],
    lambda x, a, t: [interpolate.PchipInterpolator(t, x)(x)],
    lambda x, a, t: [interpolate.Akima1DInterpolator(t, x)(x), optimize.rosen_der(x)],
    lambda x, a, t: [optimize.minimize(optimize.rosen, x[:2], jac=optimize.rosen_der).x],
    lambda x, a, t: [elementwise.find_root(lambda s: s * s - 2, (x[:2], x[:2] + 2)).x],
    lambda x, a, t: [linalg.expm(a), linalg.eigvals(a), linalg.lu_solve(linalg.lu_factor(a), a)],
    lambda x, a, t: [spatial.distance.cdist(a, a), *spatial.KDTree(a).query(a)],
    lambda x, a, t: [
        special.spherical_jn((4 * t).astype(int), x),
        fft.dct(x + 0, overwrite_x=True),
    ],
    lambda x, a, t: [stats.skew(holed(a), nan_policy="omit"), *stats.wilcoxon(holed(a))],
    lambda x, a, t: [stats.tvar(holed(a)), *stats.wilcoxon((3 * x[:6]).round())],
]


def main():
    for call in GIVING_OURS + OTHERS:
        arrays, where = list(map(pb.asarray, (X, A, T))), f"line {call.__code__.co_firstlineno}"
        for found, expected in zip(call(*arrays), call(X, A, T), strict=True):
            assert_allclose(found, expected, rtol=1e-9, atol=1e-10, err_msg=where)
            assert isinstance(found, pb.Array) or call in OTHERS, where
        for array, numbers in zip(arrays, (X, A, T), strict=True):
            assert_array_equal(array, numbers, err_msg=where)

    assert_allclose(pb.grad(special.logsumexp)(X), special.softmax(X))
    with pytest.raises(pb.TraceError):
        pb.grad(lambda a: stats.skew(holed(a), nan_policy="omit").sum())(A)
    with pytest.raises(ValueError, match="contains nan"):
        stats.skew(holed(pb.asarray(A)), nan_policy="raise")
    with pytest.raises(ValueError, match="read-only"):
        ndimage.gaussian_filter(pb.asarray(A), 1, output=pb.asarray(A))
    with pytest.raises(TypeError, match="never changes"):
        pb.asarray(X)[0] = 1


if __name__ == "__main__":
    main()
