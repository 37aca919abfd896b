"""The `__signature__` of the engine's functions. `signatures.cpp` calls this."""

import inspect
import re
from typing import Any

from pullback._refusals import signature_of


def of_function(function: Any) -> inspect.Signature:
    """That of its first overload, with its annotations as text."""
    text, _, values = function.__nb_signature__[0]
    defaults = (values[int(place)] for place in re.findall(r"\\=?(\d+)", text))
    return inspect.Signature(
        [
            each.replace(
                default=each.empty if each.default is each.empty else next(defaults),
                annotation=each.annotation or each.empty,
            )
            for each in signature_of(function).parameters.values()
        ]
    )


def of_bound_method(method: Any) -> inspect.Signature:
    """That of its function, without `self`."""
    return inspect.Signature(list(of_function(method.__func__).parameters.values())[1:])
