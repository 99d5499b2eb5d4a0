"""The noise model in the caller's terms."""

import math
from typing import NamedTuple

import numpy as np

from sigmafree.jit.arrays import Array
from sigmafree.verdict.noise import log_peak


def log_falloff(x: Array, tails: float, dim: int) -> Array:
    """The log density of Student's noise at squared residuals of `x` variances, less that at zero."""
    return -(0.5 / tails + 0.5 * dim) * np.log1p(tails * x) if tails else -0.5 * x


class NoiseLaw(NamedTuple):
    """Results are pickled with it."""

    odds: float  # Against being an inlier, for a row with no residual.
    tails: float = 0.0  # One over Student's degrees of freedom.
    scale: float = 1.0  # Student's, in sigmas.
    dim: int = 0  # The components of a residual; 0 if it is not known.

    def log_densities(self, sigmas: Array) -> Array:
        """Of an inlier at residuals of so many sigmas, up to a constant that depends only on `dim`."""
        height = log_peak(self.tails, self.dim) - self.dim * math.log(self.scale)
        return height + log_falloff(np.square(sigmas / self.scale), self.tails, self.dim)

    @np.errstate(over="ignore")
    def probabilities(self, sigmas: Array) -> Array:
        """Of being an inlier, at residuals of so many sigmas."""
        return 1 / (1 + self.odds * np.exp(-log_falloff(np.square(sigmas / self.scale), self.tails, self.dim)))

    def reaching(self, sigmas: float) -> "NoiseLaw":
        """With odds that are at worst even at so many sigmas."""
        even = float(log_falloff(np.square(sigmas / self.scale), self.tails, self.dim))
        return self._replace(odds=min(self.odds, math.exp(max(even, -700.0))))

    def density(self, sigmas: Array) -> Array:
        """Of the length of an inlier's residual."""
        return (
            sigmas ** (self.dim - 1)
            * np.exp(self.log_densities(sigmas))
            / (2 ** (self.dim / 2 - 1) * math.gamma(self.dim / 2))
        )
