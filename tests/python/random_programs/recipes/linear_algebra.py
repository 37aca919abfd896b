"""Factorisations, solves and matrix functions, of matrices that are made well conditioned."""

from random_programs.recipe import Recipe, each

DEFINITE, PIVOTED, SEPARATED = (f"{f}(xp, {{0}})" for f in ("definite", "pivoted", "separated"))
SQUARE, SOLVE = "A i i -> A i i", "A i i, A i j -> A i j"
TRIANGLE = "lower={True|False}, trans={0|1}, unit_diagonal={True|False}"
THIN_SVD = f"xp.linalg.svd({PIVOTED}, full_matrices=False)"
SPARSE_CHOLESKY = f"xp.sparse.cholesky(without_corners(xp, {DEFINITE}))"
PART = "xp.{real|imag}"
COMPLEX = f"({PIVOTED} + 0.3j * pivoted(xp, {{1}}))"
HERMITIAN = f"({DEFINITE} + 0.3j * (separated(xp, {{1}}) - separated(xp, {{1}}).mT))"
PAIR, PAIR_SOLVE = "A i i, A i i -> A i i", "A i i, A i i, A i j -> A i j"
# The middle row of three diagonals outweighs the others, as does the first of a Toeplitz column.
PHASES = "xp.asarray({[[1.0], [1], [1]]|[[0.6 + 0.8j], [1], [0.8 - 0.6j]]})"
BANDS = f"(small({{0}}) * {PHASES} + xp.asarray([[0.0], [4.0], [0.0]]))"
COLUMN = (
    "((small({0}) + 3 * (xp.arange({0}.shape[-1]) == 0)) / (1 + xp.arange({0}.shape[-1])) ** 2)"
)
BAND_SOLVE = "A 3 i, A i j -> A i j"

RECIPES = [
    Recipe(f"xp.linalg.cholesky({DEFINITE}, upper={{True|False}})", SQUARE),
    Recipe(f"xp.linalg.cholesky_ex({DEFINITE})", "A i i -> A i i, bool A"),
    Recipe(f"xp.linalg.solve_triangular({SEPARATED}, {{1}}, {TRIANGLE})", SOLVE),
    Recipe(f"xp.linalg.cho_solve(({SEPARATED}, {{True|False}}), {{1}})", SOLVE),
    Recipe(f"xp.linalg.mvn_logpdf({{1}}, {{2}}, {DEFINITE})", "i i, A i, i -> A"),
    Recipe(f"xp.linalg.mvn_logpdf({{1}}, 0.0, {DEFINITE})", "A i i, A i -> A"),
    Recipe(f"xp.linalg.solve({PIVOTED}, {{1}})", SOLVE),
    Recipe(f"xp.linalg.solve({PIVOTED}, {{1}})", "A i i, i -> A i"),
    Recipe("xp.linalg.solve(pivoted(xp, {1}), {0})", "A i j, i i -> A i j"),
    Recipe(f"xp.linalg.inv({PIVOTED})", SQUARE),
    Recipe(f"xp.linalg.matrix_power({PIVOTED} / 2, {{-2|0|1|2}})", SQUARE),
    # A determinant has derivatives at singular matrices too, which programs often make.
    Recipe("xp.linalg.det(small({0}) * 3 / (2 + {0}.shape[-1]))", "A i i -> A"),
    Recipe(f"xp.linalg.det({PIVOTED} / (1 + xp.arange({{0}}.shape[-1])))", "A p p -> A"),
    Recipe(f"xp.linalg.slogdet({PIVOTED})", "A i i -> A, A"),
    Recipe(f"xp.linalg.lu({PIVOTED})[1:]", "A i j -> A i min(i,j), A min(i,j) j"),
    Recipe(f"xp.linalg.lu({PIVOTED}, permute_l=True)[0]", SQUARE),
    Recipe(f"xp.linalg.qr({SEPARATED})[0] ** 2", "A i j -> A i min(i,j)"),
    Recipe(f"xp.linalg.qr({PIVOTED})[1] ** 2 / 9", "A i j -> A min(i,j) j"),
    Recipe(f"xp.linalg.eigvalsh({DEFINITE})", "A i i -> A i"),
    Recipe(f"xp.linalg.eigh({DEFINITE})[0]", "A i i -> A i"),
    Recipe(f"unsigned(xp, xp.linalg.eigh({DEFINITE})[1])", SQUARE),
    Recipe("xp.linalg.funmh(small({0} + xp.swapaxes({0}, -1, -2)), xp.{sin|tanh})", SQUARE),
    Recipe(f"xp.linalg.svdvals({PIVOTED})", "A i j -> A min(i,j)"),
    Recipe(f"unsigned(xp, {THIN_SVD}[0])", "A i j -> A i min(i,j)"),
    Recipe(f"{THIN_SVD}[2] ** 2", "A i j -> A min(i,j) j"),
    Recipe(f"xp.linalg.polar({PIVOTED})", "A i j -> A i j, A j j"),
    Recipe(f"xp.linalg.pinv({SEPARATED})", "A i j -> A j i"),
    Recipe(f"xp.linalg.lstsq({SEPARATED}, {{1}})[0]", "p q, p j -> q j"),
    Recipe("xp.linalg.expm(small({0}) * 4 / (2 + {0}.shape[-1]))", SQUARE),
    *each("'nuc' 2 'fro'", f"xp.linalg.matrix_norm({SEPARATED}, ord=NAME)", "A p q -> A"),
    Recipe("without_corners(xp, {0}) @ {1}", "3 3, 3 j -> 3 j"),
    Recipe(f"xp.sparse.solve(without_corners(xp, {SEPARATED}), {{1}})", "3 3, 3 j -> 3 j"),
    Recipe(f"{SPARSE_CHOLESKY}.solve({{1}})", "3 3, 3 -> 3"),
    Recipe(f"{SPARSE_CHOLESKY}.logdet()", "3 3 -> ."),
    Recipe(f"{SPARSE_CHOLESKY}.inverse_diagonal()", "3 3 -> 3"),
    Recipe(f"{PART}(xp.linalg.solve({COMPLEX}, {{2}}))", PAIR_SOLVE),
    Recipe(f"{PART}(xp.linalg.inv({COMPLEX}))", "2 2, 2 2 -> 2 2"),
    Recipe(f"{PART}(xp.linalg.cholesky({HERMITIAN}, upper={{True|False}}))", PAIR),
    Recipe(
        f"{PART}(xp.linalg.det(small({{0}}) / (1 + {{0}}.shape[-1]) + 0.3j * small({{1}})))",
        "A i i, A i i -> A",
    ),
    Recipe(f"{PART}(xp.linalg.slogdet({COMPLEX})[{{0|1}}] * (1 + 1j))", "A i i, A i i -> A"),
    Recipe(
        f"{PART}(xp.linalg.lu_solve(xp.linalg.lu_factor({COMPLEX}), {{2}}, {{0|1|2}}))", PAIR_SOLVE
    ),
    Recipe(f"{PART}(xp.linalg.qr({COMPLEX})[0] ** 2)", "A i j, A i j -> A i min(i,j)"),
    Recipe(f"xp.real(xp.linalg.solve_banded((1, 1), {BANDS}, {{1}}))", BAND_SOLVE),
    Recipe(f"xp.real(xp.linalg.solveh_banded({BANDS}[..., :2, :], {{1}}))", BAND_SOLVE),
    Recipe(f"xp.real(xp.linalg.solveh_banded({BANDS}[..., 1:, :], {{1}}, lower=True))", BAND_SOLVE),
    Recipe(f"xp.linalg.solve_toeplitz({COLUMN}, {{1}})", "A i, A i j -> A i j"),
]
