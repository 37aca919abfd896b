"""Optimisers on trees of arrays, for dense gradients and for slices."""

from pullback.optim._argmin import argmin
from pullback.optim._clip import clip_by_global_norm
from pullback.optim._curve_fit import curve_fit
from pullback.optim._fit import Fit
from pullback.optim._least_squares import least_squares
from pullback.optim._methods import SGD, Adagrad, Adam, AdamW, RMSprop
from pullback.optim._minimize import minimize
from pullback.optim._optimizer import Optimizer
from pullback.optim._outcome import FitWarning
from pullback.optim._schedules import cosine_decay, exponential_decay, linear_decay

__all__ = [
    "SGD",
    "Adagrad",
    "Adam",
    "AdamW",
    "Fit",
    "FitWarning",
    "Optimizer",
    "RMSprop",
    "argmin",
    "clip_by_global_norm",
    "cosine_decay",
    "curve_fit",
    "exponential_decay",
    "least_squares",
    "linear_decay",
    "minimize",
]
