"""How a call of each NumPy function that we have becomes a call of ours.

Nothing is matched by its name alone, since NumPy and the array API standard often disagree on a
default or on the order of the parameters. NumPy has checked the call against its own signature.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import pullback as pb
from pullback import _for_scipy, _tree
from pullback._foreign import is_traced
from pullback._numpy_adapters import ADAPTED, Unsupported

# NumPy's parameters in its order, and the functions that have them. Ours takes `x` by position,
# `x=` by that keyword and `x=y` by the keyword y. It lacks `x!`, and whatever is not listed.
# `*` passes all the positional arguments, and `**` the keywords too.
_SIGNATURES = {
    "a": "argwhere copy flatnonzero ndim nonzero shape",
    "a order=": "ravel",
    "a axis=": "expand_dims size squeeze",
    "a axis= keepdims=": "count_nonzero",
    "a axis= dtype=": "cumprod cumsum nancumprod nancumsum",
    "a axis= dtype= out! keepdims=": "mean nanmean nanprod nansum prod sum",
    "a axis= dtype= out! ddof= keepdims= correction=": "nanstd nanvar",
    "a axis= dtype! out! ddof= keepdims= correction=": "std var",
    "a axis= out! keepdims=": "all amax amin any argmax argmin max min nanmax nanmin ptp",
    "a axis= out! overwrite_input! keepdims=": "median",
    "a q axis= out! overwrite_input! method! keepdims=": "percentile quantile",
    "a axis= weights= returned! keepdims=": "average",
    "a axis= kind! order!": "argsort sort",
    "a axes=": "transpose",
    "a axis1 axis2": "swapaxes",
    "a b": "dot inner kron outer vdot",
    "a b axes=": "tensordot",
    "a b axisa! axisb! axisc! axis=": "cross",
    "a b rtol= atol= equal_nan=": "allclose isclose",
    "a a_min=min a_max=max out! min= max=": "clip",
    "a decimals=": "around round",
    "a dtype= order! subok!": "ones_like zeros_like",
    "a fill_value dtype= order! subok!": "full_like",
    "a indices axis= out! mode!": "take",
    "a n= axis= prepend= append=": "diff",
    "a offset= axis1= axis2= dtype=": "diagonal trace",
    "a repeats axis=": "repeat",
    "a shape order= copy=": "reshape",
    "a shift axis=": "roll",
    "a source destination": "moveaxis",
    "a v mode=": "convolve correlate",
    "a v side= sorter=": "searchsorted",
    "A reps": "tile",
    "ar return_index= return_inverse= return_counts= axis! equal_nan=": "unique",
    "arr indices axis=": "take_along_axis",
    "arr values axis=": "append",
    "array pad_width mode= constant_values=": "pad",
    "array shape subok!": "broadcast_to",
    "arrays": "block",
    "arrays axis=": "concatenate stack",
    "ary indices_or_sections axis=": "array_split split",
    "condition x y": "where",
    "condlist choicelist default=": "select",
    "m": "fliplr flipud",
    "m axis=": "flip",
    "m k=": "tril triu",
    "m y! rowvar= bias! ddof=": "cov",
    "p x": "polyval",
    "prototype dtype= order! subok!": "empty_like",
    "start stop num= endpoint= base=": "logspace",
    "start stop num= endpoint= retstep! dtype=": "linspace",
    "tup": "column_stack dstack hstack vstack",
    "v k=": "diag",
    "val": "imag real",
    "x": "iscomplex iscomplexobj isneginf isposinf isreal isrealobj matrix_transpose sinc"
    " unique_all unique_counts unique_inverse",
    "x axis=": "unique_values unstack",
    "x axis= dtype= include_initial=": "cumulative_prod cumulative_sum",
    "x copy! nan= posinf= neginf=": "nan_to_num",
    "x dtype copy=": "astype",
    "x xp fp left= right= period=": "interp",
    "y x= dx= axis=": "trapezoid",
    "*": "atleast_1d atleast_2d atleast_3d broadcast_arrays result_type",
    "* axis= edge_order=": "gradient",
    "* indexing= sparse=": "meshgrid",
    "* optimize=": "einsum",
}

_LINALG_SIGNATURES = {
    "a UPLO=": "det eigh eigvalsh inv slogdet",
    "a b rcond=": "lstsq solve",
    "a full_matrices= compute_uv= hermitian!": "svd",
    "a mode=": "qr",
    "a n": "matrix_power",
    "a rcond= hermitian! rtol=": "pinv",
    "a upper=": "cholesky",
    "A tol= hermitian! rtol=": "matrix_rank",
    "x axis= keepdims= ord=": "matrix_norm svdvals vector_norm",
    "x offset= dtype=": "diagonal matrix_transpose trace",
    "x ord= axis= keepdims=": "norm",
    "x p=": "cond",
    "x1 x2 axis= axes=": "cross matmul outer tensordot vecdot",
}

# These are ours only if an argument is traced. Otherwise NumPy runs them, since its callers may
# write to the result, or pass a function that cannot be traced.
_TRACED_SIGNATURES = {
    "a axis= out! keepdims=": "nanargmax nanargmin",
    "a axis= out! overwrite_input! keepdims=": "nanmedian",
    "a bins= range= density= weights=": "histogram",
    "a bins= range= weights=": "histogram_bin_edges",
    "a kth axis= kind= order!": "argpartition partition",
    "a q axis= out! overwrite_input! method= keepdims=": "nanpercentile nanquantile",
    "a1 a2": "polyadd polymul polysub",
    "a1 a2 equal_nan=": "array_equal",
    "arr k=": "diag_indices_from tril_indices_from triu_indices_from",
    "arr obj axis=": "delete",
    "arr obj values axis=": "insert",
    "ary indices_or_sections": "dsplit hsplit vsplit",
    "ary to_end= to_begin=": "ediff1d",
    "element test_elements assume_unique= invert= kind=": "isin",
    "indices shape order=": "unravel_index",
    "m k= axes=": "rot90",
    "multi_index dims mode= order=": "ravel_multi_index",
    "p m= k=": "polyder polyint roots",
    "p discont= axis= period=": "unwrap",
    "seq_of_zeros": "poly",
    "start stop num= endpoint= dtype= axis=": "geomspace",
    "x bins right=": "digitize",
    "x N= increasing=": "vander",
    "x weights= minlength=": "bincount",
    "x y deg rcond= full= w= cov=": "polyfit",
    "x y= rowvar= dtype=": "corrcoef",
    "z deg=": "angle",
    "**": "apply_along_axis ix_ piecewise",
}

_TRACED_LINALG_SIGNATURES = {"a": "eig eigvals", "arrays out!": "multi_dot"}

_FFT_SIGNATURES = {
    "a n= axis= norm= out!": "fft hfft ifft ihfft irfft rfft",
    "a s= axes= norm= out!": "fft2 fftn ifft2 ifftn irfft2 irfftn rfft2 rfftn",
    "x axes=": "fftshift ifftshift",
}

# Values of parameters that we lack which ask for what we do anyway. None always does.
_NEUTRAL: dict[str, tuple[Any, ...]] = {
    "axisa": (-1,),
    "axisb": (-1,),
    "axisc": (-1,),
    "bias": (False,),
    "casting": ("same_kind",),
    "copy": (True,),
    "device": ("cpu",),
    "hermitian": (False,),
    "kind": ("heapsort", "mergesort", "quicksort", "stable"),
    "method": ("linear",),
    "mode": ("raise",),
    "order": ("A", "C", "K"),
    "overwrite_input": (False, True),
    "retstep": (False,),
    "returned": (False,),
    "sorted": (False, True),
    "stable": (False, True),
    "subok": (False, True),
    "where": (True,),
}


def require_neutral(name: str, value: Any) -> None:
    """Raises Unsupported unless leaving out this argument changes nothing."""
    if value is not None and not (isinstance(value, int | str) and value in _NEUTRAL.get(name, ())):
        raise Unsupported(f" with this `{name}`")


class Call:
    """Passes arguments that fit NumPy's signature to our function."""

    def __init__(self, function: Callable[..., Any], signature: str, only_traced: bool) -> None:
        self._function, self._only_traced = function, only_traced
        self._passes_all = signature == "**"
        self._variadic = signature.startswith("*")
        parameters = signature.lstrip("*").split()
        self._names = [parameter.rstrip("!").partition("=")[0] for parameter in parameters]
        self._by_position = [parameter for parameter in parameters if parameter.isidentifier()]
        pairs = (parameter.split("=") for parameter in parameters if "=" in parameter)
        self._keywords = {theirs: ours or theirs for theirs, ours in pairs}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # SciPy goes on to write to what NumPy gives it. `dispatch_function` stands between.
        only_traced = self._only_traced or _for_scipy.is_scipys(sys._getframe(2))
        if only_traced and not any(map(is_traced, _tree.flatten((args, kwargs))[0])):
            raise Unsupported
        if self._passes_all:
            return self._function(*args, **kwargs)
        if not self._variadic:
            if any(extra is not None for extra in args[len(self._names) :]):
                raise Unsupported(f" with {len(args)} positional arguments")
            kwargs.update(zip(self._names, args, strict=False))
            args = tuple(kwargs.pop(name) for name in self._by_position if name in kwargs)
        keywords = {}
        for name, value in kwargs.items():
            if value is np._NoValue:
                continue
            if name not in self._keywords:
                require_neutral(name, value)
            elif name == "keepdims":
                keywords[name] = bool(value)
            elif value is not None or name in ("axis", "axes"):
                keywords[self._keywords[name]] = value
        return self._function(*args, **keywords)


def _tables() -> list[tuple[Any, Any, dict[str, str], bool]]:
    """NumPy's module, ours, the signatures, and whether they are only for traced values."""
    return [
        (np, pb, _SIGNATURES, False),
        (np.linalg, pb.linalg, _LINALG_SIGNATURES, False),
        (np, pb, _TRACED_SIGNATURES, True),
        (np.linalg, pb.linalg, _TRACED_LINALG_SIGNATURES, True),
        (np.fft, pb.fft, _FFT_SIGNATURES, True),
    ]


def known_calls() -> dict[Any, Call]:
    """The `Call` for each NumPy function that we have."""
    return {
        getattr(theirs, name): Call(ADAPTED.get(name) or getattr(ours, name), signature, traced)
        for theirs, ours, table, traced in _tables()
        for signature, names in table.items()
        for name in names.split()
        if hasattr(theirs, name)  # Some are recent.
    }
