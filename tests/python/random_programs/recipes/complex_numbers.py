"""Complex values, which live within a statement or pass through a body.

Each `z` lies in the right half plane and off the real axis, away from every cut and pole.
"""

from random_programs.recipe import Body, Recipe, each

Z = "(positive({0}) + 1j * (0.6 + 0.3 * small({1})))"
W = "({1} + 1j * {0})"
PARTS = "xp.{real|imag|abs}"
BINARY = "A, A -> A"

SMOOTH = [
    *each(
        "exp log1p tanh cos", f"{PARTS}(xp.NAME(0.5 * small({{0}}) + 0.3j * {{1}} + 0.1))", BINARY
    ),
    Recipe(f"xp.{{real|imag}}(xp.{{sqrt|log|asin|atanh|reciprocal}}({Z}))", BINARY),
    Recipe(f"xp.{{real|imag}}({W} {{+|-|*|/}} {Z})", BINARY),
    Recipe(f"xp.{{real|imag}}({Z} ** {{2|-1|0.3|0.5j}})", BINARY),
    Recipe(f"xp.abs({W}) ** 2 + xp.angle({Z})", BINARY),
    Recipe(
        "xp.{real|imag}(xp.cumprod(small({0}) + 0.3j * small({1}), {i}))", "A i B, A i B -> A i B"
    ),
    Recipe("xp.{real|imag}(({0} + 1j * small({0})) @ xp.conj({1} - 2j))", "i j, j -> i"),
    Recipe(f"xp.{{real|imag}}(xp.sum({W} * {W}, {{i}}))", "A i B, A i B -> A B"),
]

THROUGH_BODIES = [
    Recipe(
        "xp.imag(xp.fori_loop(0, 3, lambda _, z: 0.5j * z + small($0(xp.real(z))), {0} + 1j))",
        "A -> A",
        (Body("A -> A"),),
    ).with_kinks()
]

RECIPES = SMOOTH + THROUGH_BODIES
