"""Outside programs are written against these names, parameters and defaults."""

import inspect
import operator

import pytest

import pullback as pb

# A function may add parameters after these, if they have defaults.
SIGNATURES = {
    "grad value_and_grad": "f, argnums=0, has_aux=False",
    "jacfwd jacrev hessian": "f, argnums=0",
    "jvp hvp": "f, primals, tangents",
    "vjp": "f, *primals",
    "vmap": "f, in_axes=0, out_axes=0",
    "jit": "f, shapes=None, static_argnums=()",
    "stop_gradient": "x",
    "checkpoint custom_jvp custom_vjp": "f",
    "callback": "f, result_like, *args",
    "cond": "p, if_true, if_false, *operands",
    "while_loop": "condition, body, init",
    "fori_loop": "lo, hi, body, init",
    "scan": "body, init, xs=None",
    "root": (
        "f, x0, args=None, *, bracket=None, rtol=None, atol=None, max_steps=100, on_failure='raise'"
    ),
    "check_grads": "f, args, order=2",
    "explain": "f, *args",
    "tree.leaves tree.ravel": "tree",
    "linalg.cholesky linalg.cholesky_ex": "a, upper=False",
    "linalg.solve_triangular": "a, b, *, lower, trans=0, unit_diagonal=False",
    "linalg.funmh": "a, f",
    "linalg.mvn_logpdf": "x, mean, cov",
    "ode.solve": (
        "f, y0, ts, args=None, *, t0=None, method='auto', rtol=None, atol=None, events=(), "
        "stops=(), adjoint='discrete', switches=True, has_aux=False, first_step=None, "
        "max_step=inf, max_steps=100000, on_failure='raise', mass=None, dense=False"
    ),
    "ode.Event": "condition, action=None, direction=0",
    "ode.Event.at": "times, action, outputs='after'",
    "ode.steady_state": "f, y0, args=None, *, period=None, t0=0.0, events=(), rtol=None, atol=None",
    "sparse.slices": "g",
    "sparse.matrix": "values, rows, columns, shape",
    "sparse.solve sparse.kron": "a, b",
    "sparse.cholesky": "a",
    "sparse.jacobian sparse.hessian": "f, argnums=0",
    "optim.Adam.step": "self, grads",
    "optim.Adam.load_state_dict": "self, d",
    "optim.Adam": "params, lr=0.001, *, betas=(0.9, 0.999), eps=1e-08, lazy=False",
    "optim.clip_by_global_norm": "grads, max_norm",
    "optim.minimize optim.least_squares": (
        "f, params, *, args=(), bounds=None, max_steps=2000, progress=None"
    ),
    "random.key": "seed",
    "random.split": "key, n=2",
    "random.normal random.uniform": "key, shape=()",
    "nn.mlp_init": "key, sizes",
    "nn.dropout": "key, x, rate",
    "nn.spectral_norm": "w, u",
    "interop.to_jax interop.to_tensorflow interop.to_torch": "f",
}


@pytest.mark.parametrize(
    ("name", "expected"),
    [(name, expected) for names, expected in SIGNATURES.items() for name in names.split()],
)
def test_signature(name, expected):
    parameters = inspect.signature(operator.attrgetter(name)(pb)).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters]
    spellings = [str(inspect.Signature(bare[:count])) for count in range(len(bare) + 1)]
    added = bare[spellings.index(f"({expected})") :]
    assert all(each.default is not each.empty or each.kind is each.VAR_KEYWORD for each in added)
