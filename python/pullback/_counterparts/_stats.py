"""The distributions of `scipy.stats` that `pullback.stats` has, frozen or not."""

import functools
from typing import Any

from pullback import stats
from pullback._counterparts._registry import Function, floats, register_methods, require
from pullback.stats._univariate import Discrete, Distribution

_METHODS = ("logpdf", "pdf", "logpmf", "pmf", "logcdf", "cdf", "logsf", "sf", "ppf")
_FAMILIES = {name: getattr(stats, name) for name in stats.__all__}
_UNIVARIATE = {f"{n}_gen": ours for n, ours in _FAMILIES.items() if isinstance(ours, Distribution)}


def _in_float64(ours: Any, name: str, _theirs: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Calls our method of that name on float64 arrays, in which SciPy computes."""
    widen = lambda x: x if x is None or isinstance(x, bool) else floats(x)
    return getattr(ours, name)(*map(widen, args), **{key: widen(x) for key, x in kwargs.items()})


def _frozen(name: str, frozen: Any, x: Any) -> Any:
    kind = type(frozen.dist)
    ours = _UNIVARIATE.get(kind.__name__) if kind.__module__.startswith("scipy.") else None
    require(hasattr(ours, name), f"for `{frozen.dist.name}`")
    return _in_float64(ours, name, frozen, x, *frozen.args, **frozen.kwds)


def _methods(ours: Any) -> dict[str, Function]:
    names = [name for name in ("__call__", *_METHODS) if hasattr(ours, name)]
    return {name: functools.partial(_in_float64, ours, name) for name in names}


for _owner, _ours in _UNIVARIATE.items():
    _module = "_discrete_distns" if isinstance(_ours, Discrete) else "_continuous_distns"
    register_methods(f"scipy.stats.{_module}", _owner, **_methods(_ours))

for _owner in ("rv_continuous_frozen", "rv_discrete_frozen"):
    register_methods(
        "scipy.stats._distn_infrastructure",
        _owner,
        **{name: functools.partial(_frozen, name) for name in _METHODS},
    )

# The arguments of our methods, from one of SciPy's frozen distributions.
_PARAMETERS: dict[str, Function] = {
    "dirichlet": lambda frozen: (frozen.alpha,),
    "multinomial": lambda frozen: (frozen.n, frozen.p),
    "multivariate_normal": lambda frozen: (frozen.mean, frozen.cov, bool(frozen.allow_singular)),
}


def _frozen_vectors(family: str, name: str, frozen: Any, x: Any) -> Any:
    return _in_float64(_FAMILIES[family], name, frozen, x, *_PARAMETERS[family](frozen))


for _family in _PARAMETERS:
    _own = _methods(_FAMILIES[_family])
    register_methods("scipy.stats._multivariate", f"{_family}_gen", **_own)
    register_methods(
        "scipy.stats._multivariate",
        f"{_family}_frozen",
        **{
            name: functools.partial(_frozen_vectors, _family, name)
            for name in _METHODS
            if name in _own
        },
    )
