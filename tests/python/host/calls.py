"""One good call of every public function, whose arguments a test can replace one at a time."""

import dataclasses
import inspect

import numpy as np

import pullback as pb
from pullback import _refusals

MODULES = [pb, pb.linalg, pb.nn, pb.ode, pb.optim, pb.random, pb.sparse, pb.tree]
MODULES += [pb.debug, pb.fft, pb.integrate, pb.interpolate, pb.ndimage, pb.signal, pb.special]
MODULES += [pb.spatial, pb.spatial.distance]
MATRIX = np.array([[0.9, 0.2, 0.1], [0.2, 0.7, 0.3], [0.1, 0.3, 0.6]])
VECTOR = np.array([0.1, 0.4, 0.8])
INTEGERS = np.array([2, 0, 1])
BANDS = np.array([[0.0, 0.2, 0.3], [0.9, 0.7, 0.6]])
KNOTS = np.array([0.0, 0.3, 0.5, 0.9])

# What a parameter of this name gets, unless it has a default.
BY_NAME = {
    **dict.fromkeys(["x", "x1", "x2", "a", "b", "y", "w", "cov", "logits", "values"], MATRIX),
    **dict.fromkeys(["v", "xp", "fp", "t", "knots", "p", "mean", "u", "x0", "y0", "ts"], VECTOR),
    **dict.fromkeys(["g", "params", "grads", "tree", "data", "init"], VECTOR),
    **dict.fromkeys(["indices", "segment_ids", "labels", "repeats"], INTEGERS),
    **dict.fromkeys(["n", "n_rows", "stop", "hi", "steps", "maxval", "seed"], 3),
    **dict.fromkeys(["start", "lo", "minval", "source", "axis1"], 0),
    **dict.fromkeys(["destination", "axis2", "shift", "pad_width", "indices_or_sections"], 1),
    **dict.fromkeys(["q", "rate", "lr", "factor", "max_norm", "fill_value"], 0.5),
    **dict.fromkeys(["shape", "repetitions", "sizes"], (3, 3)),
    **dict.fromkeys(["arrays", "choicelist"], (MATRIX, MATRIX)),
    **dict.fromkeys(["primals", "tangents"], (VECTOR,)),
    **dict.fromkeys(["dtype", "type", "from_", "to"], np.float32),
    **dict.fromkeys(["a1", "a2", "arr", "ary", "element", "test_elements", "m"], MATRIX),
    **dict.fromkeys(["kth", "N", "obj"], 1),
    **dict.fromkeys(
        ["A", "X", "XA", "XB", "r", "z", "real", "imag", "in1", "in2", "input"], MATRIX
    ),
    **dict.fromkeys(["c", "c_or_cr", "d", "dydx", "gamma", "seq_of_zeros"], VECTOR),
    **dict.fromkeys(["deg", "k", "sigma"], 1),
    "ab": BANDS,
    "e": VECTOR[1:],
    "f": lambda x: pb.sum(x * x),
    "key": np.array(7),
    "axes": (1, 0),
    "condition": MATRIX > 0.5,
    "condlist": [MATRIX > 0.5, MATRIX < 0.2],
    "kind": "integral",
    "lower": True,
    "c_and_lower": (MATRIX, True),
}

# Where those do not suit, and optional arrays.
SPECIAL = {
    "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift": {
        "x1": INTEGERS,
        "x2": INTEGERS,
    },
    "bitwise_invert": {"x": INTEGERS},
    "apply_along_axis": {"func1d": pb.sum, "axis": 0},
    "bincount": {"x": INTEGERS, "weights": VECTOR},
    "broadcast_shapes ix_": {"args": (INTEGERS, INTEGERS)},
    "digitize": {"bins": VECTOR},
    "dsplit": {"ary": MATRIX[None]},
    "geomspace": {"start": 1},
    "indices": {"dimensions": (2, 3)},
    "insert": {"values": VECTOR},
    "piecewise": {"funclist": [pb.sin, pb.cos]},
    "ravel_multi_index": {"multi_index": (INTEGERS, INTEGERS), "dims": (3, 3)},
    "vectorize": {"pyfunc": pb.sin},
    "average": {"weights": MATRIX},
    "block": {"arrays": [MATRIX, MATRIX]},
    "callback": {"f": np.sin, "result_like": VECTOR, "args": (VECTOR,)},
    "check_grads": {"args": (VECTOR,), "order": 1},
    "clip": {"min": VECTOR, "max": VECTOR + 0.2},
    "cond": {"p": True, "if_true": pb.sin, "if_false": pb.cos, "operands": (VECTOR,)},
    "convolve correlate": {"a": VECTOR},
    "cumulative_prod cumulative_sum": {"axis": 0},
    "einsum": {"operands": ("ij,j", MATRIX, VECTOR)},
    "explain": {"args": (VECTOR,)},
    "fori_loop": {"body": lambda i, x: x + i},
    "gradient": {"y": VECTOR, "places": (VECTOR,)},
    "iinfo": {"type": np.int32},
    "polyadd polymul polysub": {"a1": VECTOR, "a2": VECTOR**2},
    "polyfit": {"x": VECTOR, "y": VECTOR**2, "w": VECTOR},
    "repeat": {"axis": 0},
    "result_type": {"arrays_and_dtypes": (VECTOR,)},
    "root": {"f": lambda x, _: x**3 - 1},
    "scan": {"body": lambda carry, x: (carry + x, x), "xs": MATRIX},
    "searchsorted linalg.outer": {"x1": VECTOR, "x2": VECTOR},
    "set_num_threads": {"n": pb.num_threads()},
    "switch": {"index": 1, "branches": [pb.sin, pb.cos], "operands": (VECTOR,)},
    "take_along_axis": {"x": VECTOR},
    "vander": {"x": VECTOR},
    "logical_or where": {"x1": MATRIX > 0.5, "x2": MATRIX < 0.2},
    "while_loop": {"condition": lambda x: pb.sum(x) < 4, "body": lambda x: x + 1},
    "debug.print": {"format": "{}", "values": (VECTOR,)},
    "integrate.quad": {"func": pb.sin, "a": 0.0, "b": 1.0, "points": VECTOR},
    "interpolate.Akima1DInterpolator interpolate.CubicHermiteSpline interpolate.CubicSpline"
    " interpolate.PchipInterpolator": {"x": KNOTS[1:], "y": VECTOR},
    "interpolate.BSpline": {"t": KNOTS},
    "interpolate.BSpline.basis_element": {"t": KNOTS},
    "interpolate.PPoly": {"c": MATRIX, "x": KNOTS},
    "interpolate.RegularGridInterpolator": {
        "points": (KNOTS[1:],),
        "values": VECTOR,
        "bounds_error": False,
    },
    "interpolate.RegularGridInterpolator.__call__": {"xi": VECTOR},
    "interpolate.BSpline.integrate interpolate.PchipInterpolator.integrate"
    " interpolate.PPoly.integrate": {"a": 0.3, "b": 0.7},
    "linalg.block_diag": {"arrs": (MATRIX, VECTOR)},
    "linalg.cho_solve_banded": {"cb_and_lower": (BANDS, False)},
    "linalg.eigh_tridiagonal linalg.eigvalsh_tridiagonal": {"select": "i", "select_range": (0, 1)},
    "linalg.funmh": {"f": pb.exp},
    "linalg.lu_solve": {"lu_and_piv": (MATRIX, np.arange(3))},
    "linalg.null_space": {"A": BANDS},
    "linalg.solve_banded": {"l_and_u": (0, 1)},
    "linalg.solve_continuous_are linalg.solve_continuous_lyapunov linalg.solve_discrete_are"
    " linalg.solve_discrete_lyapunov linalg.solve_sylvester": {"q": MATRIX},
    "linalg.toeplitz": {"r": VECTOR},
    "ndimage.gaussian_filter ndimage.gaussian_filter1d": {"mode": "constant"},
    "ndimage.map_coordinates": {"coordinates": BANDS - 0.1},
    "nn.elu nn.leaky_relu": {"x": MATRIX - 0.5},
    "nn.mlp": {"params": [(MATRIX, VECTOR)]},
    "nn.sigmoid_cross_entropy": {"labels": MATRIX},
    "ode.Event": {"condition": lambda t, y, _: y},
    "ode.odeint": {"func": lambda y, t: -y, "t": VECTOR, "tcrit": VECTOR, "atol": VECTOR * 1e-6},
    "ode.solve_ivp": {"fun": lambda t, y: -y, "t_span": (0, 1), "t_eval": VECTOR},
    "ode.solve": {"f": lambda t, y, _: -y, "stops": VECTOR, "atol": VECTOR * 1e-6},
    "ode.steady_state": {"f": lambda t, y, _: 1 - y, "atol": VECTOR * 1e-6},
    "infer.laplace": {"f": lambda p, u: pb.sum(pb.cosh(u - 1)), "effects": VECTOR},
    "optim.argmin": {"f": lambda x, _: pb.sum(pb.cosh(x - 1))},
    "optim.curve_fit": {
        "f": lambda x, a: a * x,
        "xdata": VECTOR,
        "ydata": VECTOR**2,
        "sigma": VECTOR,
    },
    "optim.least_squares": {"f": lambda x: x - 1},
    "random.bernoulli": {"p": VECTOR},
    "random.choice": {"shape": (2,), "p": VECTOR},
    "random.dirichlet": {"alpha": VECTOR},
    "random.fold_in": {"data": 3},
    "random.poisson": {"lam": VECTOR},
    "random.t": {"df": VECTOR},
    "signal.lfilter": {"b": VECTOR, "a": VECTOR[::-1], "x": VECTOR, "zi": VECTOR[1:]},
    "sparse.diags": {"values": VECTOR},
    "sparse.from_slices": {"slices": (0, INTEGERS, MATRIX), "size": 5},
    "sparse.matrix": {"values": VECTOR, "rows": INTEGERS, "columns": INTEGERS},
    "spatial.distance.squareform": {"X": VECTOR},
    "special.multigammaln": {"d": 1},
    "special.stdtr": {"df": VECTOR},
    "tree.map": {"f": pb.add, "others": (VECTOR,)},
}
# Results, bases and dtypes: a user does not call these with arguments of their own.
NOT_CALLED = {"Array", "Fit", "Optimizer", "Slices", "Solution", "Stats", "Status"}
NOT_CALLED |= {"Cholesky", "Matrix", "OdeResult", "OdeSolution"}


class Call:
    def __init__(self, name, function):
        self.name, self.function = name, function
        is_native = hasattr(function, "__nb_signature__")
        self.signature = (_refusals.signature_of if is_native else inspect.signature)(function)
        self.parameters = self.signature.parameters
        self.good = {
            key: BY_NAME[key]
            for key, parameter in self.parameters.items()
            if parameter.default is parameter.empty and key in BY_NAME
        }
        if name == "broadcast_arrays":
            self.good = dict.fromkeys(self.parameters, (MATRIX, VECTOR))
        if name == "meshgrid":
            self.good["arrays"] = (VECTOR, VECTOR)
        for names, special in SPECIAL.items():
            self.good |= special if name in names.split() else {}

    def __call__(self, **replaced):
        """The arrays that come of the call. The last of `*arguments` stands for them all."""
        given = dict(self.good)
        for key, value in replaced.items():
            kind = self.parameters[key].kind
            if kind == inspect.Parameter.VAR_POSITIONAL:
                value = (*given[key][:-1], value)
            given[key] = {"k": value} if kind == inspect.Parameter.VAR_KEYWORD else value
        bound = inspect.BoundArguments(self.signature, given)
        return _followed_up(self.function(*bound.args, **bound.kwargs))

    def value_of(self, key):
        is_several = self.parameters[key].kind == inspect.Parameter.VAR_POSITIONAL
        return self.good[key][-1] if is_several else self.good.get(key)

    def __repr__(self):
        return self.name


def _followed_up(result):
    """Uses a result that has not yet done anything with its settings."""
    if isinstance(result, pb.optim.Optimizer):
        result.step(result.params)
        result = result.params
    elif isinstance(result, pb.optim.Fit):
        result = result.params
    elif isinstance(result, pb.ode.Solution):
        result = result.ys
    elif isinstance(result, pb.ode.OdeResult):
        result = result.y
    elif isinstance(result, pb.sparse.Cholesky):
        result = result.logdet()
    elif callable(result):
        result = result(1 if "decay" in repr(result) else VECTOR)
    if isinstance(result, pb.sparse.Matrix):
        result = result.values, result.rows, result.columns
    leaves = [] if dataclasses.is_dataclass(result) else pb.tree.leaves(result)
    return [leaf for leaf in leaves if isinstance(leaf, pb.Array | np.ndarray | int | float)]


def _public_functions():
    found = {pb.infer.laplace: "infer.laplace"}  # The sampler has tests of its own.
    for module in MODULES:
        for name in getattr(module, "__all__", None) or dir(module):
            member = getattr(module, name)
            is_other = inspect.isclass(member) and issubclass(member, Exception | np.generic)
            if callable(member) and not (name[0] == "_" or name in NOT_CALLED or is_other):
                prefix = module.__name__.removeprefix("pullback").lstrip(".")
                own = getattr(member, "__name__", name)
                if member not in found or (name == own and module is pb):
                    found[member] = f"{prefix}.{name}".lstrip(".")
    return found


def _methods():
    """Those of the interpolators. The other cubics inherit `PPoly`'s."""
    interpolators = [
        pb.interpolate.BSpline(np.arange(6) / 2 - 1, VECTOR, 2),
        pb.interpolate.PchipInterpolator(KNOTS, KNOTS**2),
        pb.interpolate.PPoly(MATRIX, KNOTS),
        pb.interpolate.RegularGridInterpolator([KNOTS], KNOTS**2, "cubic"),
    ]
    return {
        getattr(each, name): f"interpolate.{type(each).__name__}.{name}"
        for each in interpolators
        for name in vars(type(each))
        if inspect.isroutine(getattr(each, name, None)) and (name[0] != "_" or name == "__call__")
    }


CALLS = [Call(name, function) for function, name in (_public_functions() | _methods()).items()]
