"""Writes a program from a seed. Each axis has a letter, and no array has a letter twice."""

import math
import random
from typing import NamedTuple

LENGTHS = {
    "n": [1, 2, 5, 7, 9, 17, 33, 100, 257, 1023, 1025, 1300, 4099, 20_011],
    "m": [1, 3, 4, 6, 8, 13, 16, 17, 24, 31, 48, 70],
    "k": [1, 2, 3, 3, 4, 5, 8, 9, 12],
    "j": [1, 2, 3, 7, 19, 40, 150],
}
MOST_ELEMENTS = 120_000
# Plain evaluation of a loop is slow, and a gradient keeps every step.
MOST_STEPS = 300

UNARY = [
    "pb.tanh({})",
    "pb.sin({})",
    "pb.exp(-{} ** 2)",
    "pb.sqrt(1 + {} ** 2)",
    "(0.7 * {} - 0.2)",
    "(2 + {} ** 2) ** -3",
    "pb.log1p({} ** 2)",
    "pb.maximum({}, 0.1234)",
    "pb.abs({} - 0.0321)",
]
BINARY = [
    "({} + {})",
    "({} - 0.5 * {})",
    "({} * {})",
    "({} / (1 + {} ** 2))",
    "pb.where({0} > 0.2345, {1}, 0.5 * {0})",
    "pb.logaddexp({}, {})",
]
# Each keeps the shape. `{0}` is the array, and `{1}` an axis.
ALONG_AN_AXIS = [
    "pb.flip({0}, axis={1})",
    "pb.roll({0}, 2, axis={1})",
    "pb.cumsum({0}, axis={1}) / {0}.shape[{1}]",
    "({0} - pb.mean({0}, axis={1}, keepdims=True) / 2)",
    "pb.exp({0} - pb.logsumexp({0}, axis={1}, keepdims=True))",
    "shifted({0}, {1})",
    "smoothed({0}, {1}, 'edge')",
    "smoothed({0}, {1}, 'constant')",
    "swept({0}, {1}, 'set', 1)",
    "swept({0}, {1}, 'add', 1)",
    "swept({0}, {1}, 'add', 2)",
    "relaxed({0})",
    "poked({0}, {1}, 'set', 0)",
    "poked({0}, {1}, 'add', -1)",
    "pb.reshape(pb.sin(pb.flip(pb.reshape({0}, (-1,)))), {0}.shape)",
]
REDUCTIONS = ["pb.mean", "pb.mean", "pb.max", "pb.min", "pb.logsumexp"]


class Value(NamedTuple):
    name: str
    axes: str


class Input(NamedTuple):
    name: str
    axes: str
    into: str = ""  # For indices, the axis that they point along.
    is_order: bool = False  # Whether they are a permutation.


class Program:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.sizes = {axis: self.rng.choice(lengths) for axis, lengths in LENGTHS.items()}
        self.inputs, self.lines, self.count = [], [], 0
        self.depth, self.repeats, self.indent = 0, 1, 1
        pool = [self.new_input(self.any_axes()) for _ in range(2)]
        made = self.block(pool, self.rng.randint(3, 9))
        results = {made[-1], self.rng.choice(made)}
        self.emit(f"return [{', '.join(sorted(value.name for value in results))}]")
        header = f"def f({', '.join(each.name for each in self.inputs)}):"
        self.source = "\n".join([header, *self.lines, ""])

    def fits(self, axes):
        volume = math.prod(self.sizes[axis] for axis in axes)
        return len(axes) <= 3 and volume * self.repeats <= MOST_ELEMENTS

    def any_axes(self):
        axes = "".join(self.rng.sample(list(LENGTHS), self.rng.choice([1, 2, 2, 2, 3])))
        while not self.fits(axes):
            axes = axes[1:]
        return axes

    def fresh(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def new_input(self, axes, into="", is_order=False):
        self.inputs.append(Input(self.fresh("i" if into else "x"), axes, into, is_order))
        return Value(self.inputs[-1].name, axes)

    def emit(self, line):
        self.lines.append("    " * self.indent + line)

    def assign(self, expression, axes):
        value = Value(self.fresh("v"), axes)
        self.emit(f"{value.name} = {expression}")
        return value

    def block(self, pool, length):
        """Returns what it has made. A recipe gives None if it does not suit its operand."""
        pool, made = list(pool), []
        recipes = [
            self.unary,
            self.binary,
            self.binary,
            self.along,
            self.along,
            self.reduce,
            self.product,
        ]
        recipes += [self.gather, self.scatter, self.update, self.pick_in_rows, self.transpose]
        if self.depth < 2:
            recipes += [self.scan, self.sweep, self.branch, self.settle, self.mapped]
        while len(made) < length:
            x = pool[-1] if self.rng.random() < 0.6 else self.rng.choice(pool)
            if value := self.rng.choice(recipes)(x, pool):
                pool.append(value)
                made.append(value)
        return made

    def aligned(self, x, axes):
        """`x` as an expression that broadcasts to `axes`. Its other axes are averaged."""
        text, own = x.name, [axis for axis in x.axes if axis in axes]
        if others := tuple(i for i, axis in enumerate(x.axes) if axis not in axes):
            text = f"pb.mean({text}, axis={others})"
        order = tuple(own.index(axis) for axis in axes if axis in own)
        if order != tuple(sorted(order)):
            text = f"pb.transpose({text}, {order})"
        if own and len(own) < len(axes):
            text += f"[{', '.join(':' if axis in own else 'None' for axis in axes)}]"
        return text

    def other_axis(self, x):
        unused = [axis for axis in LENGTHS if axis not in x.axes]
        return self.rng.choice(unused)

    def unary(self, x, _):
        return self.assign(self.rng.choice(UNARY).format(x.name), x.axes)

    def binary(self, x, pool):
        y = self.rng.choice(pool) if self.rng.random() < 0.6 else self.new_input(self.any_axes())
        axes = x.axes + "".join(axis for axis in y.axes if axis not in x.axes)
        axes = axes if self.fits(axes) else x.axes
        form = self.rng.choice(BINARY)
        return self.assign(form.format(self.aligned(x, axes), self.aligned(y, axes)), axes)

    def along(self, x, _):
        if not x.axes:
            return None
        form = self.rng.choice(ALONG_AN_AXIS)
        return self.assign(form.format(x.name, self.rng.randrange(len(x.axes))), x.axes)

    def transpose(self, x, _):
        axes = "".join(self.rng.sample(x.axes, len(x.axes)))
        return self.assign(self.aligned(x, axes), axes) if axes != x.axes else None

    def reduce(self, x, _):
        if not x.axes:
            return None
        gone = sorted(self.rng.sample(range(len(x.axes)), self.rng.randint(1, len(x.axes[:2]))))
        kept = "".join(axis for i, axis in enumerate(x.axes) if i not in gone)
        return self.assign(f"{self.rng.choice(REDUCTIONS)}({x.name}, axis={tuple(gone)})", kept)

    def product(self, x, pool):
        if not x.axes:
            return None
        inner = self.rng.choice(x.axes)
        partners = [y for y in pool if inner in y.axes]
        own = self.rng.choice([inner, inner + self.other_axis(x), self.other_axis(x) + inner])
        if not self.fits(own):
            return None
        y = self.rng.choice(partners) if self.rng.random() < 0.4 else self.new_input(own)
        every = "".join(dict.fromkeys(x.axes + y.axes))
        axes = every.replace(inner, "")
        if not self.fits(axes) or math.prod(self.sizes[a] for a in every) > 50 * MOST_ELEMENTS:
            return None
        product = f'pb.einsum("{x.axes},{y.axes}->{axes}", {x.name}, {y.name})'
        return self.assign(f"{product} / {x.name}.shape[{x.axes.index(inner)}]", axes)

    def exchange(self, x):
        """An axis of `x` as an index, that axis, another, and the axes with the other instead."""
        if not x.axes:
            return None
        place, new = self.rng.randrange(len(x.axes)), self.other_axis(x)
        axes = x.axes.replace(x.axes[place], new)
        return (":, " * place, x.axes[place], new, axes) if self.fits(axes) else None

    def gather(self, x, _):
        if not (choice := self.exchange(x)):
            return None
        before, old, new, axes = choice
        return self.assign(f"{x.name}[{before}{self.new_input(new, old).name}]", axes)

    def scatter(self, x, _):
        if not (choice := self.exchange(x)):
            return None
        before, old, new, axes = choice
        target = self.new_input(axes).name
        target = self.rng.choice([target, f"pb.zeros_like({target})"])
        at = f"{target}.at[{before}{self.new_input(old, new).name}]"
        return self.assign(
            f"pb.asinh({at}.{self.rng.choice(['add', 'add', 'max'])}({x.name}))", axes
        )

    def update(self, x, _):
        if not x.axes:
            return None
        place = self.rng.randrange(len(x.axes))
        order = self.new_input(x.axes[place], x.axes[place], is_order=True).name
        index = ":, " * place + f"{order}[::2]"
        return self.assign(f"{x.name}.at[{index}].set(pb.cos({x.name}[{index}]))", x.axes)

    def pick_in_rows(self, x, _):
        if len(x.axes) != 2:
            return None
        columns = self.new_input(*x.axes).name
        return self.assign(f"{x.name}[pb.arange({x.name}.shape[0]), {columns}]", x.axes[0])

    def function(self, parameters, pool, repeats, finish):
        """Emits a nested function. `finish` gives its return from the last value that it makes."""
        name = self.fresh("body")
        self.emit(f"def {name}({parameters}):")
        self.depth, self.indent = self.depth + 1, self.indent + 1
        self.repeats, outer = self.repeats * repeats, self.repeats
        start = pool.pop()
        pool = [value for value in pool if self.fits(value.axes)]
        pool.append(self.assign(*start))
        last = self.block(pool, self.rng.randint(1, 4))[-1]
        self.emit(f"return {finish(last)}")
        self.depth, self.indent, self.repeats = self.depth - 1, self.indent - 1, outer
        return name, last

    def like(self, value, x):
        """A step from `x` that does not grow, so that a loop does not magnify its rounding."""
        return f"0.6 * {x.name} + 0.1 * pb.tanh({self.aligned(value, x.axes)})"

    def may_step_along(self, x):
        return x.axes and self.sizes[x.axes[0]] * self.repeats <= MOST_STEPS

    def scan(self, x, pool):
        if not self.may_step_along(x):
            return None
        carry, row = Value(self.fresh("carry"), x.axes[1:]), self.fresh("row")
        body, _ = self.function(
            f"{carry.name}, {row}",
            [*pool, carry, (f"{carry.name} / 2 + {row}", carry.axes)],
            self.sizes[x.axes[0]],
            lambda last: f"{self.like(last, carry)}, {carry.name} * {row}",
        )
        both = self.fresh("both")
        reverse = self.rng.random() < 0.3
        self.emit(f"{both} = pb.scan({body}, {x.name}[0], {x.name}, reverse={reverse})")
        return self.assign(f"{both}[0] + {both}[1]", x.axes)

    def sweep(self, x, pool):
        """Each step reads two rows of the carry, and writes one."""
        if not self.may_step_along(x):
            return None
        i, carry = self.fresh("step"), self.fresh("carry")
        row = Value(f"{carry}[{i} - 1]", x.axes[1:])
        fold = self.rng.choice(["set", "add"])
        body, _ = self.function(
            f"{i}, {carry}",
            [*pool, (f"{carry}[{i}] - {row.name} / 4", row.axes)],
            self.sizes[x.axes[0]],
            lambda last: f"{carry}.at[{i}].{fold}({self.like(last, row)})",
        )
        return self.assign(f"pb.fori_loop(0, {x.name}.shape[0], {body}, {x.name})", x.axes)

    def branch(self, x, pool):
        body, _ = self.function("", [*pool, (x.name, x.axes)], 1, lambda last: self.like(last, x))
        test = f"pb.mean({self.rng.choice(pool).name}) > 0.0123"
        return self.assign(f"pb.cond({test}, {body}, lambda: {x.name})", x.axes)

    def settle(self, x, pool):
        state = self.fresh("state")
        carry = Value(f"{state}[1]", x.axes)
        body, _ = self.function(
            state, [*pool, carry], 3, lambda last: f"{state}[0] + 1, {self.like(last, carry)}"
        )
        going = "lambda s: (s[0] < 3) & (pb.max(s[1]) > -0.4321)"
        return self.assign(f"pb.while_loop({going}, {body}, (0, {x.name}))[1]", x.axes)

    def mapped(self, x, pool):
        if not x.axes:
            return None
        place = self.rng.randrange(len(x.axes))
        members = x.axes[place]
        one = Value(self.fresh("member"), x.axes.replace(members, ""))
        body, _ = self.function(
            one.name, [*pool, one], self.sizes[members], lambda last: self.like(last, one)
        )
        return self.assign(f"pb.vmap({body}, in_axes={place})({x.name})", members + one.axes)
