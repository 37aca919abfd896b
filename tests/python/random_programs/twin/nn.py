"""Activations and losses, from their definitions."""

import numpy as np
from scipy import special

from random_programs.twin import arrays, random


def relu(x):
    return np.maximum(x, 0)


def leaky_relu(x):
    return np.where(x > 0, x, 0.01 * x)


def elu(x):
    return np.where(x > 0, x, np.expm1(x))


def gelu(x):
    return x * special.ndtr(x)


def silu(x):
    return x * special.expit(x)


def dropout(key, x, rate):
    return x * (random.uniform(key, x.shape) >= rate) / (1 - rate)


def sigmoid_cross_entropy(logits, labels):
    return np.logaddexp(0, logits) - logits * labels


def softmax_cross_entropy(logits, labels):
    return -np.take_along_axis(arrays.log_softmax(logits, -1), labels[..., None], -1)[..., 0]
