"""Branches, loops, custom rules and transformations inside a program."""

from random_programs.recipe import Body, Recipe

ONE, TWO = Body("A -> A"), Body("A, B -> A, B")
COUNTED = Body("int ., A -> A")
CLOSED = Body("A, B -> A", closed=True)
ROW = "{1}[within({2}[i], {1}.shape[0])]"

RECIPES = [
    Recipe("xp.cond({1}, $0, $1, {0})", "A, bool . -> A", (ONE, ONE), smooth=False),
    Recipe(
        "xp.cond(xp.less(xp.sum({0}), 0.137), $0, lambda a, b: (a, -b), {0}, {1})",
        "A, B -> A, B",
        (TWO,),
        smooth=False,
    ),
    Recipe(
        "xp.switch({1} % 3, [$0, xp.negative, $1], {0})", "A, int . -> A", (ONE, ONE), smooth=False
    ),
    # A print that writes nothing. It counts as not smooth to keep it out of solves and roots.
    Recipe("(xp._core.print_by(lambda _: [], [{0}]), {0})[1]", "A -> A", smooth=False),
    Recipe("xp.fori_loop(0, {0|1|2|3}, $0, {0})", "A -> A", (COUNTED,)),
    Recipe("xp.fori_loop(1, {1} % 5, $0, {0})", "A, int . -> A", (COUNTED,), smooth=False),
    Recipe("xp.fori_loop(0, 2, lambda i, c: $0(*c), ({0}, {1}))", "A, B -> A, B", (TWO,)),
    Recipe("repeat_until(xp, $0, {0}, {1})", "A, . -> A", (ONE,), smooth=False),
    Recipe(
        "xp.scan(lambda c, x: $0(small(c), x), {1}, {0}, reverse={True|False})",
        "i B, A -> A, i B",
        (TWO,),
    ),
    Recipe("xp.scan(lambda c, _: ($0(c), c), {0}, length=2)", "A -> A, 2 A", (ONE,)),
    Recipe(
        f"xp.fori_loop(0, 3, lambda i, c: $0(c, {ROW}), {{0}})",
        "A, p B, int 3 -> A",
        (Body("A, B -> A"),),
    ),
    # Only a step knows how many rows it reads.
    Recipe(
        "xp.scan(lambda c, count: (xp.fori_loop(0, count % 4, lambda i, d: "
        f"small(d * {ROW}).astype(d.dtype), c), c), {{0}}, {{2}})[0]",
        "A, p A, int 3 -> A",
        smooth=False,
    ),
    Recipe("xp.checkpoint($0)({0}, {1})", "A, B -> A, B", (TWO,)),
    Recipe("xp.jit($0)({0}, {1})", "A, B -> A, B", (TWO,)),
    Recipe("xp.vmap($0)({0})", "i A -> i A", (Body("A -> A", batched=True),)),
    Recipe(
        "xp.vmap($0, in_axes=(-1, None))({0}, {1})",
        "A i, B -> i A, i B",
        (Body("A, B -> A, B", batched=True),),
    ),
    Recipe("by_jvp(xp, $0)({0}, {1})", "A, B -> A", (CLOSED,)),
    Recipe("by_vjp(xp, $0)({0}, {1})", "A, B -> A", (CLOSED,)),
    Recipe("outside_sine(xp, {0})", "A -> A"),
]
