"""Reductions, running sums and products of arrays."""

from random_programs.recipe import Recipe, each

SMOOTH = [
    Recipe("xp.sum({0})", "A -> ."),
    Recipe("xp.sum({0}, {i})", "A i B -> A B"),
    Recipe("xp.sum({0} * {1}, {i}, keepdims=True)", "A i B, ~A i B -> A 1 B"),
    Recipe("xp.sum({0}, ({i}, {j}))", "A i B j -> A B"),
    *each("mean var nanvar logsumexp", "xp.NAME({0}, {p})", "A p B -> A B"),
    Recipe("xp.{mean|logsumexp}({0}, ({p}, {q}), keepdims=True)", "A p q B -> A 1 1 B"),
    Recipe("xp.average({0}, {p}, positive({1}))", "A p B, p -> A B"),
    Recipe("xp.prod(1.3 * small({0}), {i})", "A i B -> A B"),
    Recipe("xp.prod(1.3 * small({0}), ({i}, {j}))", "A i B j -> A B"),
    *each("softmax log_softmax", "xp.NAME({0}, {p})", "A p B -> A p B"),
    Recipe("xp.nn.softmax_cross_entropy({0}, {1} % {0}.shape[-1])", "A p, int A -> A"),
    Recipe("xp.cumsum({0}, {i})", "A i B -> A i B"),
    Recipe("xp.cumprod(1.3 * small({0}), {i})", "A i B -> A i B"),
    Recipe("xp.trapezoid({0}, increasing(xp, {1}), axis={p})", "A p B, p -> A B"),
    Recipe("xp.trace({0}, {-1|0|1}, {i}, {j})", "A i j -> A"),
    Recipe("xp.linalg.vector_norm(positive({0}), axis={i}, ord={2|2|3})", "A i B -> A B"),
    Recipe("{0} @ {1}", "A i j, A j l -> A i l"),
    Recipe("{0} @ {1}", "A i j, j l -> A i l"),
    Recipe("{1} @ {0}", "A j l, i j -> A i l"),
    Recipe("{0} @ {1}", "A i, i -> A"),
    Recipe("{1} @ {0}", "A i j, i -> A j"),
    Recipe("{0} @ xp.swapaxes({0}, -1, -2)", "A i j -> A i i"),
    Recipe("xp.vecdot({0}, {1})", "A i, A i -> A"),
    Recipe("xp.tensordot({0}, {1}, ([{i}], [0]))", "A i B, i j -> A B j"),
    Recipe("xp.einsum('...ij,jl,l->...i', {0}, {1}, {2})", "A i j, j l, l -> A i"),
    Recipe("xp.einsum('ij...,jl->li...', {0}, {1})", "i j A, j l -> l i A"),
    Recipe("xp.einsum('ii...,i->...i', {0}, {1})", "i i A, i -> A i"),
    Recipe("xp.outer({0}, {1})", "i, j -> i j"),
    Recipe("xp.kron({0}, {1})", "i j, 2 l -> 2*i j*l"),
    Recipe("xp.cross({0}, {1})", "A 3, 3 -> A 3"),
    Recipe("xp.{convolve|correlate}({0}, {1}, 'full')", "p, q -> p+q-1"),
    Recipe("xp.convolve({0}, {1}, 'same')", "p, q -> max(p,q)"),
    Recipe("xp.correlate({0}, {1}, 'valid')", "p, q -> abs(p-q)+1"),
]

PIECEWISE = [
    *each("max min median ptp nanmax nanmedian", "xp.NAME({0}, {p})", "A p B -> A B"),
    Recipe("xp.{max|min}({0}, ({p}, {q}), keepdims=True)", "A p B q -> A 1 B 1"),
    Recipe("xp.quantile({0}, 0.47 + small({1}) / 2, {p})", "A p B, . -> A B"),
    Recipe("xp.linalg.vector_norm({0} + 0.137, axis={p}, ord={1|2|float('inf')})", "A p B -> A B"),
    Recipe("xp.{any|all}({0}, {i})", "bool A i B -> bool A B"),
    Recipe("xp.{sum|count_nonzero}({0}, {i})", "bool A i B -> int A B"),
    Recipe("xp.cumsum({0}, {i})", "int A i B -> int A i B"),
    Recipe("{0} @ {1}", "int A i, int i j -> int A j"),
]

RECIPES = SMOOTH + [recipe.with_kinks() for recipe in PIECEWISE]
