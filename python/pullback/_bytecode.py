"""CPython's instructions, reduced to the few kinds that say which object an expression names.

Whatever is not recognised has the kind "other", and each reader assumes the worst of that.
"""

import dis
import functools
from types import CodeType
from typing import Any, NamedTuple

_KINDS = {
    "BINARY_SUBSCR": "item",
    "CALL": "call",
    "CALL_KW": "call",
    "COPY": "copy",
    "IMPORT_FROM": "import_from",
    "IMPORT_NAME": "import",
    "LOAD_ATTR": "attribute",
    "LOAD_CLASSDEREF": "variable",
    "LOAD_CONST": "constant",
    "LOAD_DEREF": "variable",
    "LOAD_FROM_DICT_OR_DEREF": "variable",
    "LOAD_FROM_DICT_OR_GLOBALS": "global",
    "LOAD_GLOBAL": "global",
    "LOAD_METHOD": "attribute",
    "LOAD_NAME": "global",
    "LOAD_SMALL_INT": "constant",
    "LOAD_SUPER_ATTR": "attribute",
    "MATCH_CLASS": "match",
    "POP_TOP": "discard",
    "PRECALL": "call",
    "RAISE_VARARGS": "end",
    "RETURN_CONST": "end",
    "RETURN_VALUE": "end",
    "STORE_ATTR": "store_attribute",
    "STORE_DEREF": "store_variable",
    "STORE_GLOBAL": "store_global",
    "STORE_NAME": "store_global",
    "STORE_SUBSCR": "store_item",
}


class Step(NamedTuple):
    """An instruction, or half of one that does two things.

    Attributes:
        argument: A name, a constant, a depth, or the offset that a "jump" goes to.
        growth: How many values it leaves on the stack, less those it takes; for a "jump", if it
            does jump.
        is_borrowed: It puts a variable on the stack without counting the reference.
    """

    kind: str
    argument: Any
    offset: int
    growth: int
    is_borrowed: bool = False


def _of_variables(instruction: dis.Instruction, code: CodeType) -> list[Step]:
    """For LOAD_FAST, STORE_FAST, their variants and their pairs."""
    names = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
    verbs = [word for word in instruction.opname.split("_") if word in ("LOAD", "STORE")]
    steps = []
    for verb, name in zip(verbs, names, strict=True):
        if verb == "STORE":
            steps.append(Step("store_variable", name, instruction.offset, -1))
        else:  # A cell itself is loaded only to make a closure.
            kind = "other" if name in code.co_cellvars + code.co_freevars else "variable"
            steps.append(Step(kind, name, instruction.offset, 1, "BORROW" in instruction.opname))
    return steps


@functools.lru_cache(4096)
def steps_of(code: CodeType) -> tuple[Step, ...]:
    """Those of `code` itself, without the functions that it defines."""
    steps = []
    for instruction in dis.get_instructions(code):
        name, argument = instruction.opname, instruction.argval
        if name.startswith(("LOAD_FAST", "STORE_FAST")):
            steps += _of_variables(instruction, code)
        elif name != "EXTENDED_ARG":
            kind = _KINDS.get(name, "other")
            if name == "BINARY_OP":
                argument = instruction.argrepr
                kind = "item" if argument == "[]" else "update" if "=" in argument else "other"
            elif instruction.opcode in dis.hasjrel:
                kind = "jump"
            growth = dis.stack_effect(instruction.opcode, instruction.arg, jump=kind == "jump")
            steps.append(Step(kind, argument, instruction.offset, growth))
    return tuple(steps)
