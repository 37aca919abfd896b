"""Points in space, as in `scipy.spatial`."""

from pullback._core import Array
from pullback._typing import ArrayLike
from pullback.spatial import distance

__all__ = ["distance", "distance_matrix"]


def distance_matrix(
    x: ArrayLike, y: ArrayLike, p: ArrayLike = 2, threshold: int = 1000000
) -> Array:
    """`distance.cdist(x, y, "minkowski", p=p)`. SciPy's `threshold` on memory is unused."""
    return distance.cdist(x, y, "minkowski", p=p)
