"""Optimisers on trees of arrays, for dense gradients and for slices."""

from pullback.optim._clip import clip_by_global_norm
from pullback.optim._methods import SGD, Adagrad, Adam, AdamW, RMSprop
from pullback.optim._optimizer import Optimizer

__all__ = ["SGD", "Adagrad", "Adam", "AdamW", "Optimizer", "RMSprop", "clip_by_global_norm"]
