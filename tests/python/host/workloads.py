"""A computation of each kind, large enough to be divided over threads. Each call traces afresh."""

import numpy as np

import pullback as pb

la = pb.linalg


def numbers(*shape):
    return np.random.default_rng(0).standard_normal(shape)


def eager():
    x = pb.asarray(numbers(401, 503))
    sums = [pb.sum(pb.exp(x)), pb.sum(x, 0), pb.mean(pb.astype(x, np.float32), 1), pb.sum(x > 0)]
    return (
        sums,
        pb.sort(x),
        pb.convolve(x[0], x[:40].ravel()),
        pb.searchsorted(x[0] * 0, x),
        x.T + 1,
    )


def compiled():
    loss = lambda w, x: pb.sum(pb.logsumexp(pb.tanh(x @ w), 1))
    return pb.jit(pb.value_and_grad(loss))(numbers(90, 130), numbers(1501, 90))


def loop():
    step = lambda h, u: (pb.sin(h + u), pb.sum(h))
    total = lambda h: pb.sum(pb.scan(step, h, pb.arange(3.0))[1])
    return pb.grad(total)(numbers(100_003)), pb.grad(total)(numbers(3))


def _pendulum(rate, method):
    f = lambda t, y, _: [y[1], -rate * pb.sin(y[0]) - 0.1 * pb.abs(y[1]) * y[1]]
    return pb.ode.solve(f, [1.0, 0.0], [0.0, 3.0], method=method).ys[-1, 0]


def ensemble():
    total = lambda scale: pb.sum(pb.vmap(lambda r: _pendulum(scale * r, "dopri5"))(pb.arange(67.0)))
    return pb.value_and_grad(total)(0.5)


def stiff_ensemble():
    return pb.vmap(lambda rate: _pendulum(rate, "rodas5p"))(np.arange(35.0))


def large_solves():
    w = numbers(80, 80) / 9
    end = lambda w, y0: pb.ode.solve(lambda t, y, _: pb.tanh(w @ y), y0, [0.0, 1.0]).ys[-1]
    return pb.grad(lambda w: pb.sum(pb.vmap(end, (None, 0))(w, numbers(5, 80))))(w)


def roots():
    roots = lambda a: pb.vmap(lambda c: pb.root(lambda x, _: x**3 + a * x - c, 0.0))(numbers(3001))
    return pb.value_and_grad(lambda a: pb.sum(roots(a) ** 2))(2.0)


def linear_algebra():
    def f(b):
        a = b @ b.mT + pb.eye(b.shape[-1])
        return pb.sum(la.cholesky(a)) + pb.sum(la.solve(b, a)) + pb.sum(la.eigvalsh(a) ** 0.5)

    return [
        pb.value_and_grad(f)(numbers(*shape)) for shape in [(260, 260), (9, 40, 40), (999, 4, 4)]
    ]


def optimiser():
    rows = np.random.default_rng(1).integers(0, 4000, 9000)
    adam = pb.optim.Adam(numbers(4000, 33))
    for _ in range(2):
        gradient = pb.grad(lambda table: pb.sum(table[rows] ** 2))(adam.params)
        adam.step(pb.optim.clip_by_global_norm(gradient, 1.0))
    return adam.params, pb.random.normal(pb.random.key(0), 200_001)


def fit():
    t = np.linspace(0, 1, 50)
    loss = lambda p: pb.sum((p[0] * pb.exp(p[1] * t) - 2 * np.exp(-t)) ** 2)
    return pb.optim.minimize(loss, np.ones(2), progress=False).params


def callbacks():
    f = lambda t, y, _: -pb.callback(np.sin, y, y)
    return pb.vmap(lambda y0: pb.ode.solve(f, y0, [0.0, 1.0]).ys)(numbers(6))


WORKLOADS = {
    f.__name__: f
    for f in (
        *(eager, compiled, loop, ensemble, stiff_ensemble, large_solves),
        *(roots, linear_algebra, optimiser, fit, callbacks),
    )
}


def bits(tree):
    """What two results share if they are the same bit for bit."""
    return [np.asarray(pb.asarray(leaf)).tobytes() for leaf in pb.tree.leaves(tree)]
