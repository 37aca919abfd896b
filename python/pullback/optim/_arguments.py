"""The checks on a call of `minimize` or `least_squares`."""

import functools
import inspect
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from pullback._errors import InvalidTypeError, InvalidValueError, located
from pullback._flat import require_function
from pullback._options import is_integer

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

# SciPy's keywords, and what to do instead.
_ADVICE = {
    "fun": "The function is `f`.",
    "x0": "The start is `params`.",
    "jac hess hessp jac_sparsity diff_step": "Derivatives are taken for you: leave it out.",
    "method tr_solver tr_options x_scale": "The method and the scaling are chosen for you.",
    "tol ftol xtol gtol": "A search goes on until it can descend no further, or for `max_steps`.",
    "options maxiter max_nfev": "The one limit is `max_steps`.",
    "callback verbose disp": "Use `progress`.",
    "constraints": "Give the sum of squares to `minimize`, which takes them.",
    "loss f_scale": "Give the residuals to `least_squares`, which takes it.",
    "kwargs": "Use `args`, or `functools.partial`.",
}


def explaining_misfits(fit: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Answers a call in SciPy's manner with what to write instead."""
    signature = inspect.signature(fit)

    @functools.wraps(fit)
    def checked(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        for keywords, advice in _ADVICE.items():
            if foreign := sorted((kwargs.keys() - signature.parameters) & set(keywords.split())):
                message = f"{fit.__name__}: SciPy's `{foreign[0]}` does not apply. {advice}"
                raise located(InvalidTypeError, message)
        try:
            signature.bind(*args, **kwargs)
        except TypeError as error:
            options = ", ".join(f"`{name}`" for name in list(signature.parameters)[2:])
            message = f"{fit.__name__}: {error}. After `f` and `params` it takes, by keyword,"
            raise located(InvalidTypeError, f"{message} {options}.") from None
        return fit(*args, **kwargs)

    return checked


def check_args(caller: str, args: object) -> None:
    """Raises unless they can follow the parameters in a call."""
    if not isinstance(args, tuple | list):
        message = f"{caller}: `args` must be a tuple, such as `(data,)`, but is {args!r:.60}."
        raise located(InvalidTypeError, message)


def check_call(caller: str, f: object, args: object, max_steps: object) -> None:
    """Raises unless these arguments of a fit are usable."""
    require_function(f, caller)
    check_args(caller, args)
    if not is_integer(max_steps) or max_steps < 0:
        message = f"{caller}: `max_steps` must be an integer from 0 up, but is {max_steps!r:.60}."
        raise located(InvalidValueError, message)
