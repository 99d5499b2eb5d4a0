"""MAGSAC++ (Barath, Noskova, Ivashechkin and Matas 2020), with four degrees of freedom."""

import math
from dataclasses import dataclass

from sigmafree.core.interfaces import Evaluation
from sigmafree.jit.arrays import Matrix, Vector
from sigmafree.jit.compile import kernel, shared
from sigmafree.scores.base import ThresholdScore, at_threshold

QUANTILE = 3.64  # The threshold in sigmas: 99% of a chi distribution with four degrees of freedom.
EDGE = QUANTILE**2 / 2


@shared
def _upper_gamma(x: float) -> float:
    """The upper incomplete gamma function of order 3/2."""
    return 0.5 * math.sqrt(math.pi) * math.erfc(math.sqrt(x)) + math.sqrt(x) * math.exp(-x)


@shared
def _loss(x: float) -> float:
    """In units of sigma^2, for x = r^2 / (2 sigma^2)."""
    upper = _upper_gamma(x)
    lower = 0.75 * math.sqrt(math.pi) - 1.5 * upper - x * math.sqrt(x) * math.exp(-x)  # Of order 5/2.
    return 0.5 * lower + 0.5 * x * (upper - _upper_gamma(EDGE))


@kernel
def marginal_loss(
    squares: Vector, weights: Vector, dim: int, dof: int, width: float, settings: Vector, work: Matrix
) -> Evaluation:
    gain, most = 0.0, _loss(EDGE)
    for i in range(len(squares)):
        if squares[i] < width * width:
            gain += weights[i] * (1.0 - _loss(EDGE * squares[i] / (width * width)) / most)
    return at_threshold(gain, width, dim)


@dataclass(frozen=True)
class Magsac(ThresholdScore):
    """Minus the sum of the MAGSAC++ loss, which is constant beyond the threshold."""

    kernel = marginal_loss

    def _from_gain(self, gain: float, rows: int) -> float:
        return (gain - rows) * _loss(EDGE) * (self.threshold / QUANTILE) ** 2
