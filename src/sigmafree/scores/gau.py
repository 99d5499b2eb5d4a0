"""The Gaussian-uniform likelihood of MLESAC (Torr and Zisserman 2000)."""

import math
from dataclasses import dataclass

import numpy as np

from sigmafree.checks import as_positive
from sigmafree.core.interfaces import Evaluation
from sigmafree.jit.arrays import Matrix, Vector
from sigmafree.jit.compile import kernel
from sigmafree.scores.base import ThresholdScore, at_threshold


@kernel
def softplus(
    squares: Vector, weights: Vector, dim: int, dof: int, width: float, settings: Vector, work: Matrix
) -> Evaluation:
    gain, rate = 0.0, 0.5 / (width * settings[0]) ** 2
    for i in range(len(squares)):
        x = (width * width - squares[i]) * rate
        if x > -40.0:  # Below, the term is lost in rounding.
            gain += weights[i] * (max(x, 0.0) + math.log1p(math.exp(-abs(x))))
    return at_threshold(gain, width, dim)


@dataclass(frozen=True)
class Gau(ThresholdScore):
    """The sum of softplus((threshold^2 - r^2) / (2 sigma^2)). Sigma is the threshold unless given."""

    sigma: float | None = None
    kernel = softplus

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sigma is not None:
            object.__setattr__(self, "sigma", as_positive(self.sigma, "sigma"))

    def _settings(self) -> Vector:
        return np.array([(self.sigma or self.threshold) / self.threshold])
