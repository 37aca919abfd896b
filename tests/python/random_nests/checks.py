"""Compiled code against plain evaluation, and against itself in other circumstances."""

import contextlib
import hashlib

import numpy as np

import pullback as pb
from random_nests import stencils
from random_nests.generator import Program

# Of the largest element of a result, or of 1 if that is larger.
TOLERANCE = {np.float64: 1e-10, np.float32: 1e-3}


def value(f, floats):
    return f(floats)


def reverse(f, floats):
    loss = lambda xs: sum(pb.sum(pb.sin(y)) for y in f(xs))
    return pb.tree.leaves(pb.value_and_grad(loss)(floats))


def forward(f, floats):
    return pb.tree.leaves(pb.jvp(f, (floats,), ([pb.cos(x) for x in floats],)))


def forward_over_reverse(f, floats):
    return forward(lambda xs: reverse(f, xs), floats)


def by_columns(x):
    return pb.transpose(pb.asarray(x.T.copy()))


def reversed_in_memory(x):
    return pb.flip(pb.asarray(np.flip(x).copy()))


def every_other(x):
    return pb.asarray(np.repeat(x, 2, axis=-1))[..., ::2]


@contextlib.contextmanager
def threads(count):
    before = pb.num_threads()
    pb.set_num_threads(count)
    try:
        yield
    finally:
        pb.set_num_threads(before)


class Case:
    def __init__(self, seed):
        self.program, self.rng = Program(seed), np.random.default_rng(seed)
        scope = dict(vars(stencils))
        exec(compile(self.program.source, f"seed {seed}", "exec"), scope)
        self.f = scope["f"]
        modes = [value, reverse, forward, forward_over_reverse]
        self.mode = self.rng.choice(modes, p=[0.2, 0.55, 0.15, 0.1])
        # In float32, rounding would often decide on which side of a kink a slope is taken.
        self.dtype = np.float32 if self.mode is value and seed % 2 else np.float64
        self.open = [axis for axis in self.program.sizes if self.rng.random() < 0.2]
        self.args = self.draw(self.program.sizes)
        shapes = [
            tuple(axis if axis in self.open else self.program.sizes[axis] for axis in each.axes)
            for each in self.program.inputs
        ]
        self.compiled = pb.jit(self.plain, shapes=shapes)

    def __str__(self):
        settings = f"{self.mode.__name__}, {self.dtype.__name__}, open axes {self.open}"
        inputs = ", ".join(f"{each.name}[{each.axes}]" for each in self.program.inputs)
        return f"# {settings}\n# {self.program.sizes}\n# {inputs}\n{self.program.source}"

    def draw(self, sizes):
        def one(each):
            shape = [sizes[axis] for axis in each.axes]
            if each.is_order:
                return self.rng.permutation(shape[0])
            if each.into:
                return self.rng.integers(-sizes[each.into], sizes[each.into], shape)
            return self.rng.uniform(-1, 1, shape).astype(self.dtype)

        return [one(each) for each in self.program.inputs]

    def plain(self, *args):
        is_float = [not each.into for each in self.program.inputs]

        def of_floats(floats):
            floats = iter(floats)
            return self.f(
                *(next(floats) if own else x for x, own in zip(args, is_float, strict=True))
            )

        return self.mode(
            of_floats, [pb.asarray(x) for x, own in zip(args, is_float, strict=True) if own]
        )

    def digest(self):
        results = (np.asarray(y).tobytes() for y in self.compiled(*self.args))
        return hashlib.sha256(b"".join(results)).hexdigest()

    def compare(self, args, what):
        for got, wanted in zip(self.compiled(*args), self.plain(*args), strict=True):
            got, wanted = np.asarray(got), np.asarray(wanted)
            assert np.isfinite(wanted).all(), what
            allowed = TOLERANCE[self.dtype] * np.max(np.abs(wanted), initial=1)
            np.testing.assert_allclose(got, wanted, 0, allowed, err_msg=what, strict=True)

    def check(self):
        self.compare(self.args, "as drawn")
        bits = self.digest()
        for count in (1, 3):
            with threads(count):
                assert self.digest() == bits, f"the bits differ on {count} threads"
        if self.open:
            sizes = self.program.sizes
            shorter = {axis: int(self.rng.integers(1, sizes[axis] + 1)) for axis in self.open}
            self.compare(self.draw(sizes | shorter), f"with {shorter}")
        elif self.rng.random() < 0.4:
            layouts = [pb.asarray, by_columns, reversed_in_memory, every_other]
            moved = [self.rng.choice(layouts)(x) if x.ndim else x for x in self.args]
            self.compare(moved, "in other layouts")
