"""Sylvester's, Lyapunov's and Riccati's equations.

Each takes O(n^3), and is differentiated through the equation itself. Leading axes broadcast.
"""

from pullback import _core
from pullback._core import Array
from pullback._options import choose, flag
from pullback._typing import ArrayLike

__all__ = [
    "solve_continuous_are",
    "solve_continuous_lyapunov",
    "solve_discrete_are",
    "solve_discrete_lyapunov",
    "solve_sylvester",
]


def _matrices(*arguments: ArrayLike) -> list[Array]:
    """A scalar is a 1 by 1 matrix and a vector is a row, as in SciPy."""
    arrays = [_core.asarray(x) for x in arguments]
    return [x[(None,) * (2 - x.ndim)] if x.ndim < 2 else x for x in arrays]


def solve_sylvester(a: ArrayLike, b: ArrayLike, q: ArrayLike) -> Array:
    """The x with a x + x b = q.

    Raises:
        LinAlgError: An argument is not finite, or an eigenvalue of `a` and one of `b` add to zero.
    """
    return _core.linalg_solve_sylvester(*_matrices(a, b, q))


def solve_continuous_lyapunov(a: ArrayLike, q: ArrayLike) -> Array:
    """The x with a x + x a^H = q.

    Raises:
        LinAlgError: An argument is not finite, or an eigenvalue of `a` and the conjugate of one add
            to zero.
    """
    return _core.linalg_solve_continuous_lyapunov(*_matrices(a, q))


def solve_discrete_lyapunov(a: ArrayLike, q: ArrayLike, method: str | None = None) -> Array:
    """The x with a x a^H - x + q = 0. Each of SciPy's `method`s gives the same, by a Schur form.

    Raises:
        LinAlgError: An argument is not finite, or an eigenvalue of `a` times the conjugate of one
            is 1.
    """
    spelling = method.lower() if isinstance(method, str) else method
    methods = dict.fromkeys((None, "direct", "bilinear"))
    choose("solve_discrete_lyapunov", "method", spelling, methods)
    return _core.linalg_solve_discrete_lyapunov(*_matrices(a, q))


def _solve_riccati(
    is_discrete: bool, required: list[ArrayLike], optional: list[ArrayLike | None]
) -> Array:
    a, b, q, r = _matrices(*required)
    e, s = (None if x is None else _matrices(x)[0] for x in optional)
    return _core.linalg_solve_are(is_discrete, a, b, q, r, e, s)


def solve_continuous_are(
    a: ArrayLike,
    b: ArrayLike,
    q: ArrayLike,
    r: ArrayLike,
    e: ArrayLike | None = None,
    s: ArrayLike | None = None,
    balanced: bool = True,
) -> Array:
    """The stabilising x with e^H x a + a^H x e - (e^H x b + s) r^-1 (b^H x e + s^H) + q = 0.

    Args:
        a: Of shape (..., n, n).
        b: Of shape (..., n, m).
        q: Hermitian, of shape (..., n, n).
        r: Hermitian and nonsingular, of shape (..., m, m).
        e: Nonsingular, and by default the identity.
        s: Like `b`, and by default zero.
        balanced: Unused: the problem is always balanced.

    Raises:
        LinAlgError: An argument is not finite or not as above, or no solution is stabilising.
    """
    flag("solve_continuous_are", "balanced", balanced)
    return _solve_riccati(False, [a, b, q, r], [e, s])


def solve_discrete_are(
    a: ArrayLike,
    b: ArrayLike,
    q: ArrayLike,
    r: ArrayLike,
    e: ArrayLike | None = None,
    s: ArrayLike | None = None,
    balanced: bool = True,
) -> Array:
    """The stabilising x with a^H x a - e^H x e - (a^H x b + s) k + q = 0.

    The gain k is (r + b^H x b)^-1 (b^H x a + s^H). The arguments are those of
    `solve_continuous_are`, but `r` may be singular.

    Raises:
        LinAlgError: An argument is not finite, `q` or `r` is not Hermitian, or no solution is
            stabilising.
    """
    flag("solve_discrete_are", "balanced", balanced)
    return _solve_riccati(True, [a, b, q, r], [e, s])
