"""Polynomials, interpolators, integrals and distances."""

from random_programs.recipe import Recipe

KNOTS = "(xp.arange(4.0) + small({0}) / 3)"
QUERY = "(1.4 + small({2}))"
GRID = f"xp.interpolate.RegularGridInterpolator(({KNOTS}, [-2.0, 0.1, 2.0]), {{1}})"

RECIPES = [
    Recipe("xp.vander(small({0}), 3, {True|False})", "i -> i 3"),
    Recipe("xp.polyder(xp.polyint({0}, 2, 0.5))", "p -> p+1"),
    Recipe("xp.{polyadd|polysub}({0}, {1})", "3, 2 -> 3"),
    Recipe(f"xp.polyfit({KNOTS}, {{1}}, 2)", "4, 4 p -> 3 p"),
    Recipe("xp.integrate.simpson({0}, axis={p})", "A p B -> A B"),
    Recipe(f"xp.integrate.simpson({{1}}, {KNOTS})", "4, A 4 -> A"),
    Recipe(
        "xp.asarray(xp.integrate.quad("
        "lambda t: xp.sin(t * small({0})) + t * t, small({1}), 1.5)[0])",
        "., . -> .",
    ),
    Recipe(f"xp.interpolate.CubicSpline({KNOTS}, {{1}}){QUERY}", "4, 4, A -> A", smooth=False),
    Recipe(
        f"xp.interpolate.PchipInterpolator({KNOTS}, 3 * xp.arange(4.0) + small({{1}})){QUERY}",
        "4, 4, A -> A",
        smooth=False,
    ),
    Recipe(
        f"xp.interpolate.BSpline(xp.concat([{KNOTS}, xp.arange(4.0, 7)]) - 2, {{1}}, 2){QUERY}",
        "4, 4, A -> A",
        smooth=False,
    ),
    Recipe(f"{GRID}(({QUERY}, small({{3}})))", "4, 4 3, p, p -> p", smooth=False),
    Recipe(
        "xp.spatial.distance.cdist(small({0}), 3 + small({1}), '{euclidean|sqeuclidean}')",
        "i p, j p -> i j",
    ),
    Recipe("xp.spatial.distance.pdist(small({0}) + 3 * xp.arange(3.0)[:, None])", "3 p -> 3"),
]
