"""Distances between points, with the signatures of `scipy.spatial.distance`."""

import functools
from collections.abc import Callable
from typing import Any

from pullback import _core
from pullback._core import Array
from pullback._errors import InvalidTypeError, ShapeError, located
from pullback._options import choose, flag
from pullback._typing import ArrayLike

__all__ = ["cdist", "pdist", "squareform"]

# In the engine's order, each with SciPy's other names for it.
_NAMES = (
    "euclidean euclid eu e",
    "sqeuclidean sqeuclid sqe",
    "cityblock cblock cb c",
    "chebyshev chebychev cheby cheb ch",
    "minkowski mi m pnorm",
    "cosine cos",
    "correlation co",
    "seuclidean se s",
    "mahalanobis mahal mah",
    "canberra",
    "braycurtis",
    "hamming hamm ha h matching",
)
_METRICS = {names.split()[0]: number for number, names in enumerate(_NAMES)}
_ALIASES = {alias: names.split()[0] for names in _NAMES for alias in names.split()}
_OPTIONS = ("p", "w", "V", "VI")
_Metric = str | Callable[..., ArrayLike]


def _is_scipys(metric: object) -> bool:
    return getattr(metric, "__module__", None) == "scipy.spatial.distance"


def _distances(
    caller: str, sets: list[ArrayLike], metric: Any, out: None, options: dict[str, Any]
) -> Array:
    if out is not None:
        raise located(InvalidTypeError, f"{caller}: an array cannot change, so there is no `out`.")
    if callable(metric) and not _is_scipys(metric):
        of_rows = functools.partial(metric, **options)
        return _core.distances(sets, lambda rows: [_core.asarray(of_rows(*rows))], [None] * 4)
    name = str(getattr(metric, "__name__", metric)).lower()
    number = choose(caller, "metric", _ALIASES.get(name, metric), _METRICS)
    if unknown := sorted(options.keys() - _OPTIONS):
        raise located(InvalidTypeError, f"{caller}: this metric takes no `{unknown[0]}`.")
    return _core.distances(sets, number, [options.get(key) for key in _OPTIONS])


def cdist(
    XA: ArrayLike, XB: ArrayLike, metric: _Metric = "euclidean", *, out: None = None, **kwargs: Any
) -> Array:
    """The matrix of distances from each row of `XA` to each row of `XB`.

    They are accurate for close points. Where two coincide the derivative is 0, as that of a norm
    is, and the squared distance keeps its curvature.

    Args:
        XA: A point in each row.
        XB: Likewise.
        metric: "euclidean", "sqeuclidean", "cityblock", "chebyshev", "minkowski", "cosine",
            "correlation", "seuclidean", "mahalanobis", "canberra", "braycurtis", "hamming", or a
            function of two rows, which is traced once.
        out: Not supported.
        kwargs: The weights `w`; `p` for "minkowski"; the variances `V` for "seuclidean"; the
            inverse covariance `VI` for "mahalanobis". A function gets them all.

    Raises:
        ShapeError: The arguments are not matrices with one number of columns.
        ValueError: The metric is unknown, or a weight is negative.
    """
    return _distances("cdist", [XA, XB], metric, out, kwargs)


def pdist(X: ArrayLike, metric: _Metric = "euclidean", *, out: None = None, **kwargs: Any) -> Array:
    """The vector of distances between the rows i < j of `X`, in row-major order.

    The other arguments and the errors are those of `cdist`.
    """
    return _distances("pdist", [X], metric, out, kwargs)


def squareform(X: ArrayLike, force: str = "no", checks: bool = True) -> Array:
    """The symmetric matrix for a vector that `pdist` gives, or that vector for a matrix.

    `force` may be "tomatrix" or "tovector". With `checks`, a matrix raises ValueError unless it is
    symmetric, with zeros on its diagonal.
    """
    spelling = force.lower() if isinstance(force, str) else force
    rank = choose("squareform", "force", spelling, {"no": None, "tomatrix": 1, "tovector": 2})
    x = _core.asarray(X)
    if rank not in (None, x.ndim):
        raise located(ShapeError, f"squareform: force={force!r} does not fit shape {x.shape}.")
    return _core.squareform(x, flag("squareform", "checks", checks))
