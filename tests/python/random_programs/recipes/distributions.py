"""`pb.stats`, inside the support."""

from random_programs.recipe import Recipe

TERNARY = "A, ~A, ~A -> A"

RECIPES = [
    Recipe("xp.stats.norm.logpdf({0}, {1}, positive({2}))", TERNARY),
    Recipe("xp.stats.gamma.logpdf(positive({0}), {0|70} + positive({1}))", "A, ~A -> A"),
    Recipe("xp.stats.beta.logpdf(0.5 + 0.4 * small({0}), positive({1}), positive({2}))", TERNARY),
]
