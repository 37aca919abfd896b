"""Differentiable linear algebra.

Every function is batched over leading axes and takes real or complex numbers of either precision;
integers become float64. An argument that is not a batch of matrices of the right shape raises
ShapeError.
"""

from pullback._errors import LinAlgError
from pullback.linalg import (
    _banded,
    _equations,
    _general,
    _norms,
    _products,
    _solves,
    _spectral,
    _structured,
)
from pullback.linalg._banded import *
from pullback.linalg._equations import *
from pullback.linalg._general import *
from pullback.linalg._norms import *
from pullback.linalg._products import *
from pullback.linalg._solves import *
from pullback.linalg._spectral import *
from pullback.linalg._structured import *

__all__ = ["LinAlgError"]
__all__ += _banded.__all__
__all__ += _equations.__all__
__all__ += _general.__all__
__all__ += _norms.__all__
__all__ += _products.__all__
__all__ += _solves.__all__
__all__ += _spectral.__all__
__all__ += _structured.__all__
