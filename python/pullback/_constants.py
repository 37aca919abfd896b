"""The dtypes and constants, which are NumPy's."""

from numpy import bool, e, float32, float64, inf, int32, int64, nan, newaxis, pi

__all__ = ["bool", "e", "float32", "float64", "inf", "int32", "int64", "nan", "newaxis", "pi"]
