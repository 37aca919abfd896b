"""`pb.special`, away from its poles."""

from random_programs.recipe import Recipe, each

UNARY, BINARY = "A -> A", "A, ~A -> A"

RECIPES = [
    *each("j0 j1 dawsn", "xp.special.NAME(3 * {0})", UNARY),
    *each("i0 i1 exprel erfcx", "xp.special.NAME(2 * small({0}))", UNARY),
    *each("gamma exp1 expi entr y0 y1 k0 k1", "xp.special.NAME(positive({0}))", UNARY),
    *each("i0e i1e k0e k1e", "xp.special.NAME(9 * positive({0}))", UNARY),
    *each("erfinv ellipk ellipe", "xp.special.NAME(small({0}))", UNARY),
    Recipe("xp.special.erfcinv(1 + small({0}))", UNARY),
    Recipe("xp.special.multigammaln(1 + positive({0}), {1|3})", UNARY),
    Recipe("xp.special.lambertw(positive({0}), {0|-1|2}).{real|imag}", UNARY),
    Recipe("xp.special.wofz({0}).{real|imag}", UNARY),
    *each("jv yv iv ive kv kve", "xp.special.NAME({0.3|1.5|2}, 1 + positive({0}))", UNARY),
    *each("beta betaln rel_entr", "xp.special.NAME(positive({0}), positive({1}))", BINARY),
    *each("boxcox boxcox1p", "xp.special.NAME(positive({0}), small({1}))", BINARY),
    *each("gammainc gammaincc", "xp.special.NAME(positive({0}), positive({1}))", BINARY),
    Recipe("xp.special.stdtr(positive({0}), {1})", BINARY),
    Recipe("xp.special.kv(2 * small({0}), 1 + positive({1}))", BINARY),
    Recipe("xp.special.gammaincinv(1 + positive({0}), 0.5 + small({1}) / 3)", BINARY),
    *each("betainc betaincinv", "xp.special.NAME(positive({0}), 2, 0.5 + small({1}) / 3)", BINARY),
    Recipe("xp.special.comb(4 + positive({0}), positive({1}))", BINARY),
    Recipe("xp.special.voigt_profile({0}, positive({1}), positive({2}))", "A, ~A, ~A -> A"),
]
