"""Inference from a log density: Laplace's approximation, and draws from a posterior."""

from pullback.infer._laplace import Marginal, laplace
from pullback.infer._sample import sample
from pullback.infer._samples import Samples, SampleWarning, ess, rhat

__all__ = ["Marginal", "SampleWarning", "Samples", "ess", "laplace", "rhat", "sample"]
