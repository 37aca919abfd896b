"""Roots and differential equations, whose functions are random blocks."""

from random_programs.recipe import Body, Recipe

SMOOTH = (Body("A -> A", smooth=True),)
TIMED = (Body("A, . -> A", smooth=True),)
SLOPE = "lambda t, y, _: small($0(y, t))"
METHOD = "method={'dopri5'|'tsit5'|'dop853'|'rodas5p'}"
MOMENT = "0.2 + 0.1 * small({1})"


def ode(text, signature):
    return Recipe(text, signature, TIMED, smooth=False, approximate=True)


def minimum(rows, signature):
    terms = f"lambda z, a: xp.sum((xp.exp(z) - a * z)[{rows}])"
    return Recipe(f"xp.optim.argmin({terms}, small({{0}}), 2 + small({{0}}))", signature)


RECIPES = [
    Recipe("xp.root(lambda z, a: z - a + 0.05 * small($0(z)), {0}, {0})", "A -> A", SMOOTH),
    Recipe(
        "xp.root(lambda z, _: z - {0} + 0.05 * small($0(z)), {0}, bracket=({0} - 1, {0} + 1))",
        ". -> .",
        (Body(". -> .", smooth=True),),
    ),
    minimum("...", "A -> A"),
    minimum("...", "3 -> 3"),
    # Its indices are traced, so its analysis is put off.
    minimum("xp.argsort({0}[:, 0])", "5 7 -> 5 7"),
    # It has enough unknowns for the sparse search.
    Recipe("xp.root(lambda z, a: z - a + 0.05 * small(xp.roll(z, 1)), {0}, {0})", "7 7 -> 7 7"),
    Recipe(
        "solved(xp, lambda t, y, _: small(y + t), {0}, [0, 0.3], mass=separated(xp, {1})).y_end",
        "2, 2 2 -> 2",
        smooth=False,
        approximate=True,
    ),
    ode(f"solved(xp, {SLOPE}, {{0}}, [0, 0.1, 0.3], {METHOD}).ys", "A -> 3 A"),
    ode(
        f"solved(xp, {SLOPE}, {{0}}, xp.stack([0.1 * small({{2}}), {MOMENT}]), "
        "adjoint={'discrete'|'forward'|'backsolve'}).y_end",
        "A, ., . -> A",
    ),
    ode(
        "solved(xp, lambda t, y, s: xp.where(t < s, small($0(y, t)), -y), "
        f"{{0}}, [0, 0.4], {MOMENT}, {METHOD}).y_end",
        "A, . -> A",
    ),
    ode(
        f"solved(xp, {SLOPE}, {{0}}, [0, 0.4], {METHOD}, events=["
        f"xp.ode.Event.at(xp.stack([{MOMENT}]), lambda t, y, _, i: small(y) + t)]).y_end",
        "A, . -> A",
    ),
    ode(
        f"solved(xp, {SLOPE}, {{0}}, [0, 0.4], {METHOD}, events=[xp.ode.Event("
        f"lambda t, y, _: t - ({MOMENT}) + 0.1 * small(xp.sum(y) / (1 + y.size)))]).y_end",
        "A, . -> A",
    ),
    Recipe(
        "crossing_time(xp, small({0}), small({1}))",
        "., . -> .",
        smooth=False,
        ragged=True,
        approximate=True,
    ),
]
