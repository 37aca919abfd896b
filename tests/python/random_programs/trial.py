"""What the checks of one program share: its function, their comparisons, and what they ran."""

import contextlib
import functools

import numpy as np

import pullback as pb
from pullback import _core
from random_programs import modes, reference
from random_programs.reference import flat, scale

# Relative to 1 or to the largest element. Modes differ by rounding, or by a solver's tolerance.
TOLERANCE, SOLVER_TOLERANCE = 1e-8, 2e-6


class MismatchError(AssertionError):
    pass


class Trial:
    """`xp` is pullback, or a copy of it with a planted fault."""

    def __init__(self, subject, xp, operations=None):
        self.subject, self.xp, self.operations = subject, xp, operations
        self.tolerance = SOLVER_TOLERANCE if subject.approximate else TOLERANCE
        self.hessian_product = modes.HESSIAN_PRODUCTS[subject.rng("second").integers(3)]
        self._points, self._eager = {}, {}

    def f(self, *x):
        return [pb.asarray(y) for y in self.subject.function(self.xp, *map(pb.asarray, x))]

    def point(self, choice=0, member=0):
        """At the first or the second choice of sizes."""
        if (choice, member) not in self._points:
            x = self.subject.draw(self.subject.sizes[choice], member)
            v, w = (self.subject.direction(name, x, member) for name in "vw")
            ys, rng = reference.values(self.subject, x), self.subject.rng(f"u {member}")
            u = [rng.uniform(-1, 1, y.shape) for y in modes.floats(ys)]
            self._points[choice, member] = modes.Point(x, v, w, u)
        return self._points[choice, member]

    @functools.cached_property
    def differences(self):
        return reference.derivatives(self.subject, self.point())

    def any_mode(self, rng):
        weights = {modes.value: 0.25, modes.forward: 0.15, modes.reverse: 0.45}
        weights |= {self.hessian_product: 0.12, modes.forward_over_forward: 0.03}
        return rng.choice(list(weights), p=list(weights.values()))

    def eager(self, mode, choice=0):
        if (mode, choice) not in self._eager:
            self._eager[mode, choice] = self.run(lambda p: mode(self.f, p), self.point(choice))
        return self._eager[mode, choice]

    def run(self, g, point):
        """`g(point)`. If operations are being collected, those that it applies are added."""
        if self.operations is not None:
            jitted = g if hasattr(g, "_traced") else pb.jit(g)
            self.operations.update(_core.operations_of(jitted._traced((point,), {})[0]))
        return g(point)

    @contextlib.contextmanager
    def at(self, *inputs, jitter=reference.JITTER):
        """A complaint from within stands only if the twin is stable at all these inputs."""
        try:
            yield
        except (MismatchError, pb.linalg.LinAlgError, pb.RootError, pb.ode.SolveError):
            for x in inputs:
                reference.require_stability(self.subject, x, jitter)
            raise

    def same(self, actual, expected, what):
        types = [[(y.shape, y.dtype) for y in ys] for ys in (actual, expected)]
        if types[0] != types[1]:
            raise MismatchError(f"{what}: got {types[0]}, expected {types[1]}")
        for got, wanted in zip(actual, expected, strict=True):
            self.close(flat([got]), flat([wanted]), self.tolerance * scale(flat([wanted])), what)

    def close(self, actual, expected, allowed, what):
        wrong = ~(np.abs(actual - expected) <= allowed)
        if wrong.any():
            raise MismatchError(f"{what}: got {actual[wrong][:4]}, expected {expected[wrong][:4]}")

    def same_product(self, left, right, what):
        """Two inner products, each given as its pair of lists."""
        terms = [flat(a) * flat(modes.given(b)) for a, b in (left, right)]
        allowed = self.tolerance * scale(np.concatenate(terms))
        self.close(*(part.sum(keepdims=True) for part in terms), allowed, what)
