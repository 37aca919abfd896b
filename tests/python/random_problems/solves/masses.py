"""Ways to write y' = f as M u' = g, in natural units. None changes y."""

import numpy as np

import pullback as pb


class Plain:
    """u is y. Arrays are by state and copy."""

    size = 1  # Of u, as a multiple of y's.

    def start(self, y):
        return y

    def read(self, u):
        """y, for f's switches, the events and the outputs."""
        return u

    def slope(self, f, u):
        return f(u)

    def act(self, change, u):
        return change(u)


class Doubled(Plain):
    """u is y and as many algebraic states, which the start and actions leave inconsistent."""

    size = 2

    def start(self, y):
        return pb.concat([y, 0.5 + 0 * y])

    def act(self, change, u):
        y, z = pb.split(u, 2)
        return pb.concat([change(y), z])


class Mirrored(Doubled):
    """Everything reads z, which a curved constraint holds equal to y."""

    def read(self, u):
        return u[len(u) // 2 :]

    def slope(self, f, u):
        y, z = pb.split(u, 2)
        return pb.concat([f(z), (z - y) * (2 + pb.tanh(y + z) / (2 + y * y + z * z))])


class Rates(Doubled):
    """z is y's slope, so that the switches are in the constraints."""

    def read(self, u):
        return u[: len(u) // 2]

    def slope(self, f, u):
        y, z = pb.split(u, 2)
        return pb.concat([z, f(y) - z])


UNKNOWNS = {"plain": Plain(), "mirrored": Mirrored(), "rates": Rates()}
STORAGES = ["vector", "diagonal", "dense", "sparse"]


def mixing(rng, storage, states, copies):
    """A well-conditioned matrix that combines the equations of each copy."""
    size = states * copies
    if storage in ("vector", "diagonal"):
        return np.diag(rng.choice([-1, 1], size) * rng.uniform(1, 2, size))
    is_same_copy = np.tile(np.eye(copies), (states, states))
    return np.eye(size) + is_same_copy * rng.uniform(-0.6, 0.6, (size, size)) / states


def stored(matrix, factors, storage):
    """`matrix`, with its rows multiplied by `factors`, which may be traced."""
    if storage == "vector":
        return factors * np.diag(matrix)
    if storage == "sparse":
        rows, columns = np.nonzero(matrix)
        return pb.sparse.matrix(factors[rows] * matrix[rows, columns], rows, columns, matrix.shape)
    return factors[:, None] * matrix
