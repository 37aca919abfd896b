"""A program as data that can be cut down, and as the Python source that is run and printed."""

import inspect
import re
from dataclasses import dataclass

from random_programs import helpers

HELPERS = {name: f for name, f in vars(helpers).items() if inspect.isfunction(f)}


@dataclass(frozen=True)
class Value:
    """`kind` is float, int or bool. A size is a number, or an expression in n, m and k."""

    name: str
    kind: str
    shape: tuple


@dataclass(frozen=True)
class Statement:
    """`text` has {0}, {1}, ... for the operands, and $0, $1, ... for the bodies."""

    recipe: object
    text: str
    results: tuple
    operands: tuple
    bodies: tuple = ()

    def reads(self):
        return [*self.operands, *(value for body in self.bodies for value in body.captures())]

    def lines(self):
        text = self.text.format(*(value.name for value in self.operands))
        for i, body in enumerate(self.bodies):
            name = f"body{i}_of_{self.results[0].name}"
            text = text.replace(f"${i}", name)
            yield from body.lines(name, _names(body.parameters))
        yield f"{_names(self.results)} = {text}"


@dataclass(frozen=True)
class Block:
    parameters: tuple
    statements: tuple
    results: tuple

    def captures(self):
        """What it reads and does not define. At the top, these are the program's inputs."""
        defined = {*self.parameters, *(value for s in self.statements for value in s.results)}
        read = [*(value for s in self.statements for value in s.reads()), *self.results]
        return [value for value in dict.fromkeys(read) if value not in defined]

    def walk(self):
        """Every statement, those of the bodies included."""
        for statement in self.statements:
            yield statement
            for body in statement.bodies:
                yield from body.walk()

    def lines(self, name, parameters, brackets="{}"):
        yield f"def {name}({parameters}):"
        yield from (f"    {line}" for statement in self.statements for line in statement.lines())
        yield f"    return {brackets.format(_names(self.results))}"


@dataclass(frozen=True)
class Program:
    """`sizes` holds two choices of (n, m, k). `seed` decides the numbers and the modes."""

    block: Block
    sizes: tuple
    seed: int

    def source(self):
        parameters = ", ".join(["xp", *(value.name for value in self.block.captures())])
        return "\n".join(self.block.lines("program", parameters, "[{}]"))

    def subject_source(self):
        recipes = [statement.recipe for statement in self.block.walk()]
        inputs = {value.name: (value.kind, value.shape) for value in self.block.captures()}
        options = "".join(
            f", {option}=True"
            for option in ("ragged", "approximate")
            if any(getattr(recipe, option) for recipe in recipes)
        )
        return f"Subject(program, {inputs}, {self.sizes}, {self.seed}{options})"

    def script(self):
        """Python that runs the checks on this program, given `tests/python` on its path."""
        source = self.source()
        used = sorted(set(re.findall(r"(?<![.\w])\w+(?=\()", source)) & HELPERS.keys())
        lines = [
            "from random_programs.checks import check",
            *([f"from random_programs.helpers import {', '.join(used)}"] if used else []),
            "from random_programs.subject import Subject",
            f"\n\n{source}\n\n",
            f"subject = {self.subject_source()}",
            'if __name__ == "__main__":',
            "    check(subject)",
        ]
        return "\n".join(lines) + "\n"

    def subject(self):
        """Made by running the script, so that what is printed is what was checked."""
        names = {"__name__": "random_program"}
        exec(compile(self.script(), f"program_{self.seed}.py", "exec"), names)
        return names["subject"]


def _names(values):
    return ", ".join(value.name for value in values)
