"""Automatic differentiation for scientific computing."""

# ruff: noqa: F401
import typing as _types

# Type checkers take a name that comes by `*` as public, but not one that is imported by name.
from pullback import (
    _pickling,
    debug,
    fft,
    infer,
    integrate,
    interop,
    interpolate,
    linalg,
    ndimage,
    nn,
    ode,
    optim,
    random,
    signal,
    sparse,
    spatial,
    special,
    stats,
    tree,
)
from pullback._applying import *
from pullback._arrays import *
from pullback._callback import *
from pullback._complex import *
from pullback._config import *
from pullback._constants import *
from pullback._control import *
from pullback._conveniences import *
from pullback._custom import *
from pullback._derivatives import *
from pullback._diagnosis import *
from pullback._einsum import *
from pullback._errors import *
from pullback._jacobians import *
from pullback._jit import *
from pullback._math import *
from pullback._missing import *
from pullback._places import *
from pullback._polynomials import *
from pullback._root import *
from pullback._sets import *
from pullback._special import *
from pullback._standard import *
from pullback._traceable import *
from pullback._vmap import *

__version__ = "0.1.0"

if _types.TYPE_CHECKING:
    from pullback import distributed
else:

    def __getattr__(name: str) -> object:
        """`distributed` imports Dask, so it waits until it is used."""
        if name != "distributed":
            raise AttributeError(f"module 'pullback' has no attribute {name!r}")
        import pullback.distributed

        return pullback.distributed
