"""Ordinary parameters for each distribution of one variable, and ways to call them."""

import numpy as np
import pytest

import pullback as pb

# A point inside the support, and the shapes.
CONTINUOUS = {
    "norm": (0.7,),
    "halfnorm": (0.7,),
    "truncnorm": (0.7, -0.5, 2.0),
    "lognorm": (0.7, 0.6),
    "t": (0.7, 4.2),
    "cauchy": (0.7,),
    "halfcauchy": (0.7,),
    "laplace": (0.7,),
    "logistic": (0.7,),
    "expon": (0.7,),
    "weibull_min": (0.7, 1.7),
    "gamma": (0.7, 2.5),
    "invgamma": (0.7, 2.5),
    "chi2": (0.7, 3.0),
    "beta": (0.7, 3.5, 0.7),
    "uniform": (0.7,),
}
DISCRETE = {
    "poisson": (3, 2.5),
    "bernoulli": (0, 0.3),
    "binom": (3, 7, 0.3),
    "nbinom": (3, 2.5, 0.3),
}
SAMPLES = CONTINUOUS | DISCRETE

each_family = pytest.mark.parametrize("name", SAMPLES)


def log_density(stats, name):
    return getattr(getattr(stats, name), "logpmf" if name in DISCRETE else "logpdf")


def method_of(stats, name, method):
    """ "log_density" and "density" stand for the family's own names."""
    own = "pmf" if name in DISCRETE else "pdf"
    return getattr(
        getattr(stats, name), {"log_density": f"log{own}", "density": own}.get(method, method)
    )


def first_moving(name):
    """The place of the first argument that is no count."""
    return 0 if name in CONTINUOUS else 2 if name == "binom" else 1


def of_vector(f, name, args):
    """`f` as a function of one vector, of all the arguments that are no counts, and that vector."""
    first = first_moving(name)
    return (lambda p: f(*args[:first], *p)), np.array(args[first:], float)


def slopes(f, p):
    """The gradient in reverse and in forward mode."""
    forward = [pb.jvp(f, (p,), (v,))[1] for v in np.eye(len(p))]
    return np.array([pb.grad(f)(p), forward])
