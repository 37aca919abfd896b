"""Ranges, gathers, updates, searches and look-ups."""

from random_programs.recipe import Recipe, each

INDEX = "within({1}, {0}.shape[{p}])"
OTHER_INDEX = "within({2}, {0}.shape[{q}])"
MASK = "xp.greater({0}, 0.137)"

READS = [
    Recipe("{0}[{A}{1:|:-1}]", "A i B -> A max(i-1,0) B"),
    Recipe("{0}[{A}{::2|::-2}]", "A i B -> A (i+1)//2 B"),
    Recipe("{0}[{A}{:2|-2:}]", "A i B -> A min(i,2) B"),
    Recipe("{0}[{A}{0}.shape[{i}] // 2 :]", "A i B -> A i-i//2 B"),
    Recipe("{0}[{A}{0|-1}]", "A p B -> A B"),
    Recipe("sum(xp.sin(k * {0}[{A}-(k % 2)]) for k in range(6))", "A p B -> A B"),
    Recipe("{0}[{A}[0, -1, 0]]", "A p B -> A 3 B"),
    Recipe(f"{{0}}[{{A}}{INDEX}]", "A p B, int . -> A B"),
    Recipe(f"{{0}}[{{A}}{INDEX}]", "A p B, int i -> A i B"),
    Recipe(f"{{0}}[{INDEX}]", "p A, int B -> B A"),
    Recipe(f"xp.take({{0}}, {INDEX}, axis={{p}})", "A p B, int i j -> A i j B"),
    Recipe(f"{{0}}[{{A}}{INDEX}, {OTHER_INDEX}]", "A p q B, int i, int ~i -> A i B"),
    Recipe(f"{{0}}[{INDEX}, :, {OTHER_INDEX}]", "p j q, int i, int ~i -> i j"),
    Recipe(f"xp.take_along_axis({{0}}, {INDEX}, {{p}})", "A p B, int A i B -> A i B"),
]

UPDATES = [
    *each("set add", f"at({{0}})[{{A}}{INDEX}].NAME({{2}})", "A p B, int i, ~A i B -> A p B"),
    *each("set add", f"at({{0}})[{{A}}{INDEX}].NAME({{2}})", "A p B, int ., ~A B -> A p B"),
    *each("set add", "at({0})[{A}{::2|::-2}].NAME({1})", "A i B, ~A (i+1)//2 B -> A i B"),
    Recipe("at({0})[{A}{0|-1}].{set|subtract|multiply}({1})", "A p B, ~A B -> A p B"),
    Recipe(f"at({{0}})[{{A}}{INDEX}].multiply(small({{2}}))", "A p B, int i, ~A i B -> A p B"),
    Recipe(
        f"at({{0}})[{INDEX}, {OTHER_INDEX}].{{set|add}}({{3}})",
        "p q A, int i, int ~i, ~i A -> p q A",
    ),
    Recipe(f"xp.delete({{0}}, {INDEX}, {{p}})", "A p B, int . -> A p-1 B"),
    Recipe(f"xp.insert({{0}}, {INDEX}, {{2}}, {{p}})", "A p B, int 2, ~A 2 B -> A p+2 B"),
    Recipe("xp.segment_sum({0}, {1} % 3, 3)", "i A, int i -> 3 A"),
]

SEARCHES = [
    *each("min max", f"at({{0}})[{{A}}{INDEX}].NAME({{2}})", "A p B, int i, ~A i B -> A p B"),
    Recipe("at({0})[{1}].set({2})", "i A, bool i, ~A -> i A"),
    Recipe("xp.sort({0}, axis={i})", "A i B -> A i B"),
    # Adding an input breaks the ties that broadcasting and padding make.
    Recipe("xp.argsort({0} + {1}, axis={i}, stable=True)", "A i B, A i B -> int A i B"),
    Recipe("xp.argsort({0}, axis={i}, stable=True)", "int A i B -> int A i B"),
    *each("argmax argmin", "xp.NAME({0} + {1}, axis={p})", "A p B, A p B -> int A B"),
    Recipe("xp.searchsorted(increasing(xp, {1}), {0}, side={'left'|'right'})", "A, i -> int A"),
    Recipe("xp.digitize({0}, [0.637, 0.137, -0.437])", "A -> int A"),
    Recipe("xp.isin({0}, {1})", "int A, int i -> bool A"),
    Recipe("xp.histogram({0}, [-0.437, 0.137, 0.637], weights={1})[0]", "A, A -> 2"),
    Recipe(f"xp.piecewise(xp.ravel({{0}}), [{MASK}], [xp.sin, xp.cos])", "p -> p"),
    Recipe("xp.unwrap({0}, axis={p}, period=1.137)", "A p B -> A p B"),
    Recipe("xp.interp({0}, increasing(xp, {1}), {2})", "A, p+1, p+1 -> A"),
    Recipe("xp.cubic_spline(small({0}), increasing(xp, {1}), {2})", "A, p+2, p+2 B -> A B"),
]

RAGGED = [
    Recipe(f"xp.sum(xp.sin({{0}}[{MASK}]))", "i A -> ."),
    Recipe("xp.sum(xp.cumsum({0}[{A}{1}], {i}), {i})", "A i B, bool i -> A B"),
    Recipe("at({0})[{1}].set(xp.cos({0}[{1}]))", "i A, bool i -> i A"),
    Recipe(f"xp.sum({{1}}[xp.nonzero({MASK})[0]], 0)", "i, i A -> A"),
    Recipe("xp.sum(xp.sin(xp.repeat({0}, {1} % 3, {i})), {i})", "A i B, int i -> A B"),
    Recipe("xp.sum(xp.sin(xp.bincount({1} % 3, {0})))", "p, int p -> ."),
    Recipe(f"xp.sum({{0}}[xp.unique({INDEX})], 0)", "p A, int i -> A"),
]

RECIPES = [
    *READS,
    *UPDATES,
    *(recipe.with_kinks() for recipe in SEARCHES),
    *(Recipe(recipe.text, recipe.signature, smooth=False, ragged=True) for recipe in RAGGED),
]
