"""Elementwise operations and random draws.

A jump is put at an odd number, since programs often make exact zeros, ones and halves.
"""

from random_programs.recipe import Recipe, each

UNARY, BINARY = "A -> A", "A, ~A -> A"
COMPARISONS = "less less_equal greater greater_equal equal not_equal"
KEY = "xp.random.key({1})"

SMOOTH = [
    *each("negative sin cos tanh atan asinh erf erfc ndtr sinc", "xp.NAME({0})", UNARY),
    *each("sigmoid softplus log_sigmoid nn.gelu nn.silu", "xp.NAME({0})", UNARY),
    *each("exp exp2 expm1 sinh cosh square log_ndtr", "xp.NAME(2 * small({0}))", UNARY),
    *each("log log2 log10 log1p sqrt cbrt reciprocal", "xp.NAME(positive({0}))", UNARY),
    *each("lgamma digamma", "xp.NAME(positive({0}))", UNARY),
    *each("tan asin acos atanh", "xp.NAME(small({0}))", UNARY),
    *each("logit ndtri", "xp.NAME(0.5 + small({0}) / 2)", UNARY),
    Recipe("xp.acosh(1 + positive({0}))", UNARY),
    Recipe("xp.polygamma({1|2}, 1 + positive({0}))", UNARY),
    Recipe("positive({0}) ** {-2|-1|-0.5|0|0.5|1|1.5}", UNARY),
    Recipe("small({0}) ** {0|1|2|3|4|5}", UNARY),
    Recipe("{0|1|-1|2|0.5} * {0}", UNARY),
    Recipe("{0} {+|-|/} {1|2|0.3}", UNARY),
    *each("+ - *", "{0} NAME {1}", BINARY),
    *each("+ - *", "{1} NAME {0}", BINARY),
    Recipe("{0} {+|*} {1}", "A i 1, j -> A i j"),
    Recipe("{0} / positive({1})", BINARY),
    Recipe("{1} / positive({0})", BINARY),
    Recipe("positive({0}) ** small({1})", BINARY),
    *each("logaddexp logaddexp2", "xp.NAME({0}, {1})", BINARY),
    *each("hypot xlogy xlog1py", "xp.NAME({0}, positive({1}))", BINARY),
    Recipe("xp.nn.sigmoid_cross_entropy({0}, 0.5 + small({1}) / 2)", "A, A -> A"),
    Recipe("xp.polyval({1}, small({0}))", "A, 3 -> A"),
]

PIECEWISE = [
    *each("abs nn.relu nn.leaky_relu nan_to_num", "xp.NAME({0})", UNARY),
    Recipe("xp.nn.elu({0} - 0.137)", UNARY),
    *each("sign floor ceil trunc rint", "xp.NAME(1.7 * {0} + 0.137) * {1}", BINARY),
    *each("maximum minimum fmax fmin", "xp.NAME({0}, {1})", BINARY),
    *each("remainder fmod floor_divide", "xp.NAME(2 * {0} + 0.137, positive({1}))", BINARY),
    *each("atan2 copysign nextafter", "xp.NAME({0} + 0.137, {1} - 0.291)", BINARY),
    Recipe("xp.clip({0}, -positive({1}), 0.613)", BINARY),
    Recipe("xp.stop_gradient(xp.floor({0} + 0.137)) + {1}", BINARY),
    Recipe("xp.where({1}, {0}, {2})", "A, bool ~A, ~A -> A"),
    Recipe("xp.where(xp.less({0}, 0.137), {1}, {0} * {2})", "A, ~A, ~A -> A"),
    # The side that is not chosen is NaN, and must add nothing to a derivative.
    Recipe("xp.where(xp.greater({0}, 0.137), xp.{sqrt|log}({0}), {1})", BINARY),
    *each(COMPARISONS, "xp.NAME({0}, {1} + 0.137)", "A, ~A -> bool A"),
    *each("isnan isfinite", "xp.NAME(xp.log({0} + 0.137))", "A -> bool A"),
    Recipe("xp.isinf(1 / xp.floor({0} + 0.137))", "A -> bool A"),
    Recipe("xp.signbit({0} + 0.137)", "A -> bool A"),
    Recipe("xp.astype(4 * small({0}) + 0.137, {'int32'|'int64'}).astype('int64')", "A -> int A"),
]

INTEGERS = [
    *each("+ - * & ^", "{0} NAME {1}", "int A, int ~A -> int A"),
    *each("bitwise_or maximum minimum", "xp.NAME({0}, {1})", "int A, int ~A -> int A"),
    *each("// %", "{0} NAME (2 * {1} + 1)", "int A, int ~A -> int A"),
    *each("<< >> **", "({0} % 5 - 2) NAME ({1} % 3)", "int A, int ~A -> int A"),
    Recipe("xp.{abs|sign|negative|bitwise_invert}({0})", "int A -> int A"),
    Recipe("{0} {<|<=|==|!=} {1}", "int A, int ~A -> bool A"),
    Recipe("xp.logical_{and|or|xor}({0}, ~{1})", "bool A, bool ~A -> bool A"),
    Recipe("{0} {+|*} ({1} % 3)", "A, int ~A -> A"),
    Recipe("{0} * {1}", "A, bool ~A -> A"),
]

DRAWS = [
    Recipe(f"{{0}} * xp.random.normal({KEY}, {{0}}.shape)", "A, int . -> A"),
    Recipe(f"xp.random.uniform({KEY}, {{0}}.shape, minval=small({{0}}))", "A, int . -> A"),
    Recipe(f"{{0}} * xp.random.randint({KEY}, {{0}}.shape, -2, 3)", "A, int . -> A"),
    Recipe(f"xp.random.permutation({KEY}, {{0}}, {{i}})", "A i B, int . -> A i B"),
    Recipe(f"{{0}} * xp.random.exponential({KEY}, {{0}}.shape)", "A, int . -> A"),
    Recipe(f"{{0}} * xp.random.gamma({KEY}, {{0.5|2.5}}, {{0}}.shape)", "A, int . -> A"),
    Recipe(f"{{0}} * (xp.random.poisson({KEY}, {{2|12}}, {{0}}.shape) % 3)", "A, int . -> A"),
    Recipe(f"{{0}} * (xp.random.binomial({KEY}, {{5|40}}, 0.4, {{0}}.shape) % 3)", "A, int . -> A"),
    Recipe(
        f"xp.random.choice({KEY}, {{0}}, {{0}}.shape[{{i}}], replace=False, axis={{i}})",
        "A i B, int . -> A i B",
    ),
    Recipe(f"xp.nn.dropout({KEY}, {{0}}, 0.25)", "A, int . -> A"),
]

RECIPES = SMOOTH + [recipe.with_kinks() for recipe in PIECEWISE + INTEGERS + DRAWS]
