"""The special functions of statistics and machine learning."""

from pullback._core import (
    digamma,
    erf,
    erfc,
    lgamma,
    log_ndtr,
    log_sigmoid,
    logit,
    ndtr,
    ndtri,
    polygamma,
    sigmoid,
    softplus,
    xlog1py,
    xlogy,
)

# SciPy's names for the same functions.
expit = sigmoid
gammaln = lgamma
log_expit = log_sigmoid
psi = digamma

__all__ = [
    "digamma",
    "erf",
    "erfc",
    "expit",
    "gammaln",
    "lgamma",
    "log_expit",
    "log_ndtr",
    "log_sigmoid",
    "logit",
    "ndtr",
    "ndtri",
    "polygamma",
    "psi",
    "sigmoid",
    "softplus",
    "xlog1py",
    "xlogy",
]
