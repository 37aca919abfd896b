"""General eigenproblems, matrix functions and equations, and the spectra of complex matrices.

What is read of a spectrum depends neither on its order nor on the phases of its vectors. SciPy
takes no empty matrices, so these have none.
"""

from random_programs.recipe import Recipe, each

DEFINITE, SEPARATED = "definite(xp, {0})", "separated(xp, {0})"
SQUARE = "p p -> p p"
HERMITIAN = f"{DEFINITE} + 0.1j * small({{0}} - {{0}}.T) / {{0}}.shape[0]"
COMPLEX = f"{SEPARATED} + 0.2j * small({{1}}) / sum({{0}}.shape)"
TRIDIAGONAL = "xp.arange(3) + 0.2 * small({0}), 0.2 + 0.1 * small({1})"
REGULATOR = f"{SEPARATED} / (2 * {{0}}.shape[0]), small({{1}}), {DEFINITE}, xp.eye(2)"

RECIPES = [
    Recipe(f"xp.sum(xp.sin(xp.real(xp.linalg.eigvals({SEPARATED}))), -1)", "A p p -> A"),
    Recipe(f"xp.sum(xp.abs(xp.linalg.eig({COMPLEX})[1]) ** 2, -1)", "p p, p p -> p"),
    *each("sqrtm logm", f"xp.linalg.NAME({SEPARATED})", SQUARE),
    Recipe(f"xp.linalg.solve_sylvester({SEPARATED}, {DEFINITE}, {{1}})", "p p, p p -> p p"),
    Recipe(
        f"xp.linalg.solve_discrete_lyapunov({SEPARATED} / (2 * {{0}}.shape[0]), {{1}})",
        "p p, p p -> p p",
    ),
    Recipe(f"xp.linalg.solve_discrete_are({REGULATOR})", "p p, p 2 -> p p"),
    Recipe(f"xp.linalg.solve_continuous_are(-{REGULATOR})", "p p, p 2 -> p p"),
    Recipe(f"xp.linalg.eigh_tridiagonal({TRIDIAGONAL})[1] ** 2", "3, 2 -> 3 3"),
    Recipe(
        f"xp.sum(xp.linalg.eigvalsh_tridiagonal({TRIDIAGONAL}, 'v', (0.5, 9)))",
        "3, 2 -> .",
        ragged=True,
    ),
    Recipe(f"xp.sum(xp.linalg.null_space({SEPARATED}) ** 2, -1)", "2 3 -> 3", ragged=True),
    Recipe(f"xp.abs(xp.linalg.eigh({HERMITIAN})[1]) ** 2", SQUARE),
    Recipe(f"xp.linalg.svdvals({COMPLEX})", "p q, p q -> min(p,q)"),
    Recipe(f"xp.imag(xp.linalg.pinv({COMPLEX}))", "p q, p q -> q p"),
]
