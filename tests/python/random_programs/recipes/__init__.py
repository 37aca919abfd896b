"""Every operation that programs use. `recipe.py` explains the notation."""

from random_programs.recipes import (
    complex_numbers,
    control,
    distributions,
    elementwise,
    indexing,
    linear_algebra,
    numerics,
    reductions,
    shapes,
    signals,
    solves,
    special,
    spectra,
)

# How often a statement comes from each. Bodies and solves take the longest to compile.
FAMILIES = {
    elementwise: 28,
    shapes: 18,
    indexing: 20,
    reductions: 18,
    linear_algebra: 8,
    complex_numbers: 8,
    special: 4,
    distributions: 1,
    signals: 3,
    spectra: 2,
    numerics: 2,
    control: 5,
    solves: 0.2,
}
RECIPES = [recipe for family in FAMILIES for recipe in family.RECIPES]
