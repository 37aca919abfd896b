"""Probability distributions, with SciPy's names and arguments."""
