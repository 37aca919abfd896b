"""Reductions that skip NaN: NumPy's `nanmax` and its kin."""

from pullback._core import (
    nanargmax,
    nanargmin,
    nancumprod,
    nancumsum,
    nanmax,
    nanmean,
    nanmedian,
    nanmin,
    nanpercentile,
    nanprod,
    nanquantile,
    nanstd,
    nansum,
    nanvar,
)

__all__ = [
    "nanargmax",
    "nanargmin",
    "nancumprod",
    "nancumsum",
    "nanmax",
    "nanmean",
    "nanmedian",
    "nanmin",
    "nanpercentile",
    "nanprod",
    "nanquantile",
    "nanstd",
    "nansum",
    "nanvar",
]

# The methods that skip NaN in pandas and xarray. Each has a function here, with "nan" in front.
NAMES = ("cumprod", "cumsum", "max", "mean", "min", "prod", "std", "sum", "var")
