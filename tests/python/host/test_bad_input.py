"""Every parameter of every public function, given what it was not made for."""

import contextlib
import dataclasses
import re
import warnings

import numpy as np
import pytest

import pullback as pb
from host.calls import CALLS, INTEGERS, MATRIX, VECTOR
from host.workloads import bits

every_function = pytest.mark.parametrize("call", CALLS, ids=repr)

# These go to the user's own function, which may take anything, or are not read.
FREE = {
    *("callback.args", "cond.operands", "explain.args", "explain.kwargs", "root.args"),
    *("ode.solve.args", "fori_loop.init", "scan.init", "while_loop.init", "einsum.optimize"),
    *("apply_along_axis.args", "apply_along_axis.kwargs", "piecewise.args", "piecewise.kw"),
    *("isscalar.element", "vectorize.doc"),
    *("tree.leaves.tree", "check_grads.args", "ode.steady_state.args", "optim.argmin.args"),
    *("ode.odeint.args", "ode.solve_ivp.args", "optim.curve_fit.xdata", "optim.curve_fit.jac"),
    *(f"ode.odeint.{hint}" for hint in ("Dfun", "col_deriv", "ml", "mu", "hmin", "ixpr")),
    *(f"ode.odeint.{hint}" for hint in ("mxhnil", "mxordn", "mxords", "printmessg")),
    *("ode.solve_ivp.options", "optim.curve_fit.kwargs"),  # Their own tests try the keywords.
    *("switch.operands", "debug.print.values", "debug.print.named", "integrate.quad.args"),
    *(f"integrate.quad.{hint}" for hint in ("wvar", "wopts", "maxp1", "limlst")),
    *(f"linalg.{name}.check_finite" for name in ("eig", "eigvals", "null_space")),
    *(f"linalg.{name}_tridiagonal.check_finite" for name in ("eigh", "eigvalsh")),
    *(f"linalg.{name}_tridiagonal.tol" for name in ("eigh", "eigvalsh")),
    *("spatial.distance_matrix.threshold", "special.lambertw.tol"),
    *("spatial.distance.cdist.kwargs", "spatial.distance.pdist.kwargs"),  # See `test_a_metric...`.
}
# SciPy's hints, which no function reads.
HINTS = re.compile(r"overwrite_\w+|workers")
# Here None and a ragged list are trees or sequences of arrays, and so no mistake in themselves.
TREES = {"arrays", "condlist", "choicelist", "params", "grads", "tree", "primals", "result_like"}
TREES |= {"x0", "y0", "args", "bounds", "c_and_lower", "in_axes", "multi_index", "funclist"}
TREES |= {"effects", "cb_and_lower", "lu_and_piv", "interpolate.RegularGridInterpolator.points"}
# These are made for text, or to tell about any dtype.
SUITED = {"debug.print.format": str}
SUITED |= dict.fromkeys(
    ["isdtype.dtype", "iscomplexobj.x", "isrealobj.x"], np.timedelta64 | np.ndarray
)
SETTINGS = re.compile(
    r"[ar]?tol|r?cond|lr|final_lr|eps|momentum|(weight_)?decay|factor|rate|q|max_norm|ord|period"
    r"|(first|max)_steps?|steps|t0|m(in|ax)val|step|direction|eps(abs|rel)|limit|truncate"
)


def parameters(call):
    read = [key for key in call.parameters if not HINTS.fullmatch(key)]
    return [key for key in read if f"{call.name}.{key}" not in FREE]


def naming(key):
    return rf"(?s)\b{key}\b.* Called at calls\.py:\d+\.$"


@every_function
def test_a_wrong_type_is_refused_by_name(call):
    call()
    for key in parameters(call):
        is_tree = TREES & {key, f"{call.name}.{key}"} or call.name == "stop_gradient"
        wrong = ["text", object(), np.timedelta64(1, "s")]
        wrong += [] if is_tree else [[[1.0, 2.0], [3.0]], INTEGERS.astype("m8[s]")]
        for value in wrong:
            if isinstance(value, SUITED.get(f"{call.name}.{key}", ())):
                continue
            with pytest.raises(pb.Error, match=naming(f"(?<=`){key}")):
                call(**{key: value})


@every_function
def test_a_setting_that_is_nan_is_refused(call):
    for key in filter(SETTINGS.fullmatch, parameters(call)):
        with pytest.raises(pb.Error, match=r"Called at calls\.py"):
            call(**{key: np.nan})


@every_function
def test_an_extreme_value_gives_a_result_or_an_error_of_ours(call):
    if call.name in ("set_num_threads", "fori_loop"):  # These would do as they are told.
        extremes = [np.nan, 1.5, 10**30, None]
    else:
        extremes = [np.nan, np.inf, -1, 0, 1.5, 2**50, 2**63 - 1, -(2**31), -(2**63), 10**30]
        extremes += [np.zeros(0), np.ones((2, 1, 2)), np.array([1, 2**62])]
    for key in parameters(call):
        for value in extremes + ([] if key in TREES else [None, []]):
            with contextlib.suppress(pb.Error):
                call(**{key: value})


# Here the imaginary parts rightly change nothing.
UNMOVED = {
    *("real.x", "ndim.x", "shape.x", "size.x", "result_type.arrays_and_dtypes"),
    *("empty_like.x", "full_like.x", "ones_like.x", "zeros_like.x", "callback.result_like"),
    *("histogram_bin_edges.weights", "sparse.slices.g"),
}
OF_NOT_FINITE = {"isfinite", "isinf", "isnan", "isneginf", "isposinf"}
DTYPES = {"dtype", "type", "from_", "to", "output"}  # A scalar stands for its dtype.


def complex_values(good):
    """By kind, since each has its own way in. Real parts of zero move the predicates."""

    def arrays(*changes):
        of_leaf = [lambda x, f=f: f(x) if isinstance(x, np.ndarray) else x for f in changes]
        return [pb.tree.map(f, tree) for f in of_leaf for tree in (good, VECTOR)]

    ramp = lambda x: np.cos(np.arange(x.size) + 1.0).reshape(x.shape)
    not_finite = [complex(0, np.inf), complex(0, np.nan), complex(np.inf, 1), complex(-np.inf, 1)]
    scalars = [1 + 0.7j, 0.7j]
    return {
        "arrays": arrays(lambda x: x + 1j * ramp(x), lambda x: 1j * ramp(x)),
        "not finite": arrays(*(lambda x, z=z: x + z for z in not_finite)),
        "Python's": scalars,
        "NumPy's": list(map(np.complex128, scalars)),
        "ours": list(map(pb.asarray, scalars)),
    }


def result_or_refusal(call, key, value):
    """None for an error of ours, which must have the user's line."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", np.exceptions.ComplexWarning)
            return call(**{key: value})
    except pb.Error as error:
        assert re.search(r"Called at calls\.py", str(error)), key
        return None


def has_an_effect(call, key, value, result):
    real = result_or_refusal(call, key, pb.tree.map(real_part, value))
    if real is None or len(real) != len(result):
        return True
    return not all(np.array_equal(*pair, equal_nan=True) for pair in zip(real, result, strict=True))


def real_part(leaf):
    return leaf.real if np.iscomplexobj(leaf) else leaf


@every_function
def test_an_imaginary_part_is_used_or_refused(call):
    for key in parameters(call):
        good = call.value_of(key)
        takes_arrays = any(isinstance(x, np.ndarray) and x.ndim for x in pb.tree.leaves(good))
        # A scalar in an array's place is degenerate: its variance is 0, whatever it is.
        telling = {"arrays"} if takes_arrays else {"arrays", "Python's", "NumPy's", "ours"}
        if call.name in OF_NOT_FINITE:
            telling = {"not finite"}
        if key in DTYPES or f"{call.name}.{key}" in UNMOVED:
            telling = set()
        for kind, values in complex_values(good).items():
            values = [x for x in values if any(map(np.iscomplexobj, pb.tree.leaves(x)))]
            results = [(x, result_or_refusal(call, key, x)) for x in values]
            results = [(x, result) for x, result in results if result is not None]
            if results and kind in telling:
                assert any(has_an_effect(call, key, *each) for each in results), (key, kind)


@pytest.mark.parametrize(
    ("metric", "key"),
    [("euclidean", "w"), ("minkowski", "p"), ("seuclidean", "V"), ("mahalanobis", "VI")],
)
def test_a_metric_refuses_a_bad_option_by_name(metric, key):
    fitting = {"p": 2.0, "VI": MATRIX}.get(key, VECTOR)
    for value in ("text", np.timedelta64(1, "s"), np.ones((2, 1, 2))):
        with pytest.raises(pb.Error, match=rf"\b{key}\b"):
            pb.spatial.distance.pdist(MATRIX, metric, **{key: value})
    with pytest.raises(pb.Error, match="imaginary"):
        pb.spatial.distance.pdist(MATRIX, metric, **{key: fitting * (1 + 1j)})


@pytest.mark.parametrize(
    "call", [x for x in CALLS if re.search("polyint|antiderivative|gaussian", x.name)], ids=repr
)
def test_an_order_that_would_take_for_ever_is_refused(call):
    (key,) = call.parameters.keys() & {"m", "nu", "order"}
    with pytest.raises(pb.Error, match="1000"):
        call(**{key: 2**31 - 1})


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


LAYOUTS = [
    read_only,
    lambda x: np.frombuffer(bytearray(b"\0" + x.tobytes()), x.dtype, offset=1).reshape(x.shape),
    lambda x: x.astype(x.dtype.newbyteorder()),
    lambda x: x.T.copy().T,
    lambda x: np.flip(np.flip(x).copy()) if x.ndim else x,
    lambda x: np.stack([x, x], -1)[..., 0],
    lambda x: np.rec.fromarrays([np.zeros(x.shape, "u1"), x])["f1"],
]


@every_function
def test_the_layout_of_an_array_changes_nothing(call):
    expected = bits(call())
    for key in call.good:
        for layout in LAYOUTS:
            laid_out = lambda x, f=layout: f(x) if isinstance(x, np.ndarray) else x
            value = pb.tree.map(laid_out, call.value_of(key))
            try:
                assert bits(call(**{key: value})) == expected
            except BufferError:
                assert call.name == "from_dlpack"  # NumPy does not export them all.


def test_any_byte_but_zero_is_true():
    flags = pb.asarray(np.frombuffer(bytes([2, 0, 255]), bool))
    assert (pb.sum(flags), (~flags).tolist()) == (2, [False, True, False])


@dataclasses.dataclass
class Layer:
    weights: object


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: pb.add(VECTOR, "1"), "add: cannot use `x2`. Expected an array or numbers"),
        (lambda: pb.sum(VECTOR, keepdims="yes"), "sum: `keepdims` must be True or False"),
        (lambda: pb.sum(VECTOR, axes=0), "sum: got an unexpected keyword argument 'axes'"),
        (lambda: pb.where(VECTOR > 0, 1), "where: missing a required argument: 'x2'"),
        (lambda: pb.swapaxes(MATRIX, 0, 2**40), "swapaxes: `axis2` must be a smaller integer"),
        (lambda: pb.asarray(MATRIX).at[0].set(None), "set: `values` must be an array"),
        (lambda: pb.optim.Adam({"a": [Layer("w")]}), "`params['a'][0]['weights']`. Expected"),
        (lambda: pb.ode.steady_state(pb.add, 1.0, max_steps=0.5), "steady_state: `max_steps`"),
        (
            lambda: pb.jit(pb.sin)(VECTOR.astype("m8")),
            "jit: cannot use `args[0]`. The dtype timedelta",
        ),
        (lambda: pb.special.comb(1.5, 1, exact=True), "special.comb: with `exact=True`"),
        (lambda: pb.special.factorial(VECTOR, True), "special.factorial: with `exact=True`"),
        (lambda: pb.linalg.qr(MATRIX, ([],)), "qr: `mode` is ([],)"),
        (lambda: pb.grad(pb.add, np.arange(2))(1.0, 2.0), "grad: `argnums` is array([0, 1])"),
    ],
)
def test_what_the_errors_say(mistake, message):
    with pytest.raises(pb.Error, match=re.escape(message)):
        mistake()


def test_a_mistake_inside_a_function_is_not_blamed_on_its_transformation():
    with pytest.raises(TypeError, match=r"^sin: cannot use `x`\. Expected"):
        pb.grad(lambda x, label: pb.sin(label))(1.0, "label")
