"""Which code is the user's own, and which is a library's."""

import functools
import site
import sys
import sysconfig
from types import FunctionType, ModuleType
from typing import Any

_IMMUTABLE_TYPE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE


@functools.cache
def _library_folders() -> tuple[str, ...]:
    return ("<frozen ", sysconfig.get_path("stdlib"), *site.getsitepackages())


def package_of(thing: Any) -> str:
    """The top-level package of a module, a class or a function."""
    if isinstance(thing, FunctionType):  # `functools.wraps` overwrites `__module__`.
        name = thing.__globals__.get("__name__")
    else:
        name = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__
    return str(name).partition(".")[0]


def is_standard(kind: type) -> bool:
    """Whether a class is of Python's own library."""
    return package_of(kind) in sys.stdlib_module_names


def _is_written_in_python(kind: type) -> bool:
    has_storage = any(
        "__dict__" in vars(base) or "__slots__" in vars(base) for base in kind.__mro__
    )
    return has_storage and not kind.__flags__ & _IMMUTABLE_TYPE


def is_own(thing: ModuleType | FunctionType | type) -> bool:
    """Whether it is not installed, or else is in a module that imports pullback."""
    if isinstance(thing, FunctionType):
        names = thing.__globals__
    elif isinstance(thing, ModuleType):
        names = vars(thing)
    elif not _is_written_in_python(thing):
        return False
    elif thing.__module__ == "builtins" or thing.__module__ not in sys.modules:
        return True  # It was defined by `exec`, or in a file that was loaded by its path.
    else:
        names = getattr(sys.modules[thing.__module__], "__dict__", {})
    if package_of(thing) == "pullback" or names.get("__name__") in sys.builtin_module_names:
        return False
    file = str(names.get("__file__"))
    if not (file.startswith(_library_folders()) or "-packages/" in file):
        return True
    return any(value is sys.modules["pullback"] for value in list(names.values()))
