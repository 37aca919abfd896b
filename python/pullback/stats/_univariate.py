"""How a call with SciPy's arguments reaches a distribution of the engine."""

import dataclasses
from typing import Any, ClassVar, Self

from pullback import _core
from pullback._core import Array
from pullback._errors import InvalidTypeError, located

_DEFAULTS = {"loc": 0, "scale": 1}
# The keywords that give a parameter on the scale of a regression, and the one that each replaces.
_LINKED = {"logits": "p", "log_mu": "mu"}


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Distribution:
    """A family, whose methods take its parameters after the point. Calling it freezes them.

    A frozen one is a tree whose leaves are its parameters.
    """

    name: str = dataclasses.field(metadata={"static": True})
    shapes: tuple[str, ...] = dataclasses.field(default=(), metadata={"static": True})
    parameters: dict[str, Any] | None = None

    _PLACING: ClassVar[tuple[str, ...]] = ("loc", "scale")

    def __call__(self, *args: Any, **kwds: Any) -> Self:
        """The frozen distribution with these parameters."""
        return dataclasses.replace(self, parameters=self._bind(args, kwds))

    def __repr__(self) -> str:
        if self.parameters is not None:
            listed = [f"{name}={value!r}" for name, value in self.parameters.items()]
        else:
            listed = [*self.shapes, *(f"{name}={_DEFAULTS[name]}" for name in self._PLACING)]
        return f"stats.{self.name}({', '.join(listed)})"

    def _apply(self, method: str, x: Any, args: tuple[Any, ...], kwds: dict[str, Any]) -> Array:
        parameters = self._bind(args, kwds)
        form = " of ".join([self.name, *_LINKED.keys() & parameters])
        return _core.stats_univariate(form, method, x, list(parameters.values()))

    def _bind(self, args: tuple[Any, ...], kwds: dict[str, Any]) -> dict[str, Any]:
        """All the parameters in order. A linked one takes the place of the plain one."""
        if self.parameters is not None:
            if args or kwds:
                raise self._misuse("is frozen, and takes no more parameters")
            return self.parameters
        names = (*self.shapes, *self._PLACING)
        for linked, plain in _LINKED.items():
            if linked in kwds and plain in names:
                if plain in kwds or len(args) > names.index(plain):
                    raise self._misuse(f"takes `{plain}` or `{linked}`, but not both")
                names = tuple(linked if name == plain else name for name in names)
        if len(args) > len(names):
            raise self._misuse(f"got {len(args)} parameters")
        for name in kwds:
            if name not in names[len(args) :]:
                problem = "got two values for" if name in names else "has no parameter"
                raise self._misuse(f"{problem} `{name}`")
        given = {**_DEFAULTS, **dict(zip(names, args, strict=False)), **kwds}
        for name in names:
            if given.get(name) is None:
                raise self._misuse(f"needs a value for `{name}`")
        return {name: given[name] for name in names}

    def _misuse(self, problem: str) -> Exception:
        return located(InvalidTypeError, f"{self!r} {problem}.")


class Continuous(Distribution):
    """The distribution of loc + scale * z, with SciPy's parameters. Calling it freezes them."""

    def logpdf(self, x: Any, *args: Any, **kwds: Any) -> Array:
        """The log density. It is -inf outside the support, and NaN for an invalid parameter."""
        return self._apply("logpdf", x, args, kwds)

    def pdf(self, x: Any, *args: Any, **kwds: Any) -> Array:
        """The density."""
        return self._apply("pdf", x, args, kwds)

    def logcdf(self, x: Any, *args: Any, **kwds: Any) -> Array:
        """The logarithm of `cdf`, accurate in both tails."""
        return self._apply("logcdf", x, args, kwds)

    def logsf(self, x: Any, *args: Any, **kwds: Any) -> Array:
        """The logarithm of `sf`, accurate in both tails."""
        return self._apply("logsf", x, args, kwds)

    def cdf(self, x: Any, *args: Any, **kwds: Any) -> Array:
        """The probability of `x` or less."""
        return self._apply("cdf", x, args, kwds)

    def sf(self, x: Any, *args: Any, **kwds: Any) -> Array:
        """The probability of more than `x`."""
        return self._apply("sf", x, args, kwds)


class Normal(Continuous):
    """The normal distribution, of mean `loc` and deviation `scale`. Calling it freezes them."""

    def ppf(self, q: Any, *args: Any, **kwds: Any) -> Array:
        """The point with the probability `q` below it."""
        return self._apply("ppf", q, args, kwds)


class Discrete(Distribution):
    """The distribution of loc + a count, with SciPy's parameters. Calling it freezes them.

    The keyword `logits` may replace a probability `p` by log(p / (1 - p)), and `log_mu` the mean
    `mu` by its logarithm.
    """

    _PLACING = ("loc",)

    def logpmf(self, k: Any, *args: Any, **kwds: Any) -> Array:
        """The log probability. It is -inf outside the support, and NaN for an invalid parameter."""
        return self._apply("logpmf", k, args, kwds)

    def pmf(self, k: Any, *args: Any, **kwds: Any) -> Array:
        """The probability of `k`."""
        return self._apply("pmf", k, args, kwds)

    def logcdf(self, k: Any, *args: Any, **kwds: Any) -> Array:
        """The logarithm of `cdf`, accurate in both tails."""
        return self._apply("logcdf", k, args, kwds)

    def logsf(self, k: Any, *args: Any, **kwds: Any) -> Array:
        """The logarithm of `sf`, accurate in both tails."""
        return self._apply("logsf", k, args, kwds)

    def cdf(self, k: Any, *args: Any, **kwds: Any) -> Array:
        """The probability of `k` or less."""
        return self._apply("cdf", k, args, kwds)

    def sf(self, k: Any, *args: Any, **kwds: Any) -> Array:
        """The probability of more than `k`."""
        return self._apply("sf", k, args, kwds)
