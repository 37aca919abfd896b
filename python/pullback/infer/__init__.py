"""Inference from a log density: Laplace's approximation, and draws from a posterior."""
