"""The distributions of vectors and matrices. Calling one freezes its parameters."""

import dataclasses
from typing import Any

import pullback as pb
from pullback import _core
from pullback._core import Array
from pullback._errors import InvalidValueError, located
from pullback._options import flag


@dataclasses.dataclass(frozen=True, eq=False)
class Frozen:
    """A distribution with its parameters, which are its leaves as a tree."""

    family: Any = dataclasses.field(metadata={"static": True})
    parameters: dict[str, Any]


class FrozenDensity(Frozen):
    """A continuous distribution with its parameters."""

    def logpdf(self, x: Any) -> Array:
        """The log density."""
        return pb.asarray(self.family.logpdf(x, **self.parameters))

    def pdf(self, x: Any) -> Array:
        """The density."""
        return pb.exp(self.logpdf(x))


class FrozenCounts(Frozen):
    """A discrete distribution with its parameters."""

    def logpmf(self, x: Any) -> Array:
        """The log probability."""
        return pb.asarray(self.family.logpmf(x, **self.parameters))

    def pmf(self, x: Any) -> Array:
        """The probability."""
        return pb.exp(self.logpmf(x))


@dataclasses.dataclass(frozen=True)
class Dirichlet:
    """The distribution on the simplex whose concentrations are the vector `alpha`."""

    def __call__(self, alpha: Any) -> FrozenDensity:
        """The frozen distribution."""
        return FrozenDensity(self, {"alpha": alpha})

    def logpdf(self, x: Any, alpha: Any) -> Array:
        """The log density, which is -inf off the simplex.

        As in SciPy, the components lie along the first axis of `x`, and the last may be left out.
        """
        return _core.stats_dirichlet(x, alpha)

    def pdf(self, x: Any, alpha: Any) -> Array:
        """The density."""
        return pb.exp(self.logpdf(x, alpha))


@dataclasses.dataclass(frozen=True)
class Multinomial:
    """The counts of `n` trials in categories whose probabilities `p` add up to 1."""

    def __call__(self, n: Any, p: Any) -> FrozenCounts:
        """The frozen distribution."""
        return FrozenCounts(self, {"n": n, "p": p})

    def logpmf(self, x: Any, n: Any, p: Any) -> Array:
        """The log probability. The categories lie along the last axes of `x` and `p`."""
        return _core.stats_multinomial(x, n, p)

    def pmf(self, x: Any, n: Any, p: Any) -> Array:
        """The probability."""
        return pb.exp(self.logpmf(x, n, p))


def _refuse_singular(allow_singular: bool) -> None:
    if flag("stats.multivariate_normal", "allow_singular", allow_singular):
        message = (
            "stats.multivariate_normal: `allow_singular=True` is not supported, since that density "
            "jumps with the rank of `cov`. Project onto the subspace, or add to the diagonal."
        )
        raise located(InvalidValueError, message)


@dataclasses.dataclass(frozen=True)
class MultivariateNormal:
    """The normal distribution of vectors. A scalar or a vector `cov` is a diagonal."""

    def __call__(
        self, mean: Any = None, cov: Any = 1, allow_singular: bool = False
    ) -> FrozenDensity:
        """The frozen distribution."""
        _refuse_singular(allow_singular)
        return FrozenDensity(self, {"mean": mean, "cov": cov})

    def logpdf(self, x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Array:
        """The log density along the last axis of `x`, or NaN unless `cov` is positive definite."""
        _refuse_singular(allow_singular)
        return _core.stats_multivariate_normal(
            x, 0 if mean is None else mean, 1 if cov is None else cov
        )

    def pdf(self, x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Array:
        """The density."""
        return pb.exp(self.logpdf(x, mean, cov, allow_singular))


@dataclasses.dataclass(frozen=True)
class LkjCholesky:
    """The lower Cholesky factor of a correlation matrix of density c det^(concentration - 1)."""

    def __call__(self, concentration: Any = 1) -> FrozenDensity:
        """The frozen distribution."""
        return FrozenDensity(self, {"concentration": concentration})

    def logpdf(self, L: Any, concentration: Any = 1) -> Array:
        """The normalised log density, with respect to the elements of `L` below its diagonal.

        It is -inf unless `L` is lower triangular, with rows of length 1 and no negative diagonal.
        """
        return _core.stats_lkj_cholesky(L, concentration)

    def pdf(self, L: Any, concentration: Any = 1) -> Array:
        """The density."""
        return pb.exp(self.logpdf(L, concentration))
