"""Truncated squares (Torr and Zisserman 2000)."""

from dataclasses import dataclass

from sigmafree.core.interfaces import Evaluation
from sigmafree.jit.arrays import Matrix, Vector
from sigmafree.jit.compile import kernel
from sigmafree.scores.base import ThresholdScore, at_threshold


@kernel
def truncated_squares(
    squares: Vector, weights: Vector, dim: int, dof: int, width: float, settings: Vector, work: Matrix
) -> Evaluation:
    gain, inverse = 0.0, 1.0 / (width * width)
    for i in range(len(squares)):
        gain += weights[i] * (1.0 - squares[i] * inverse) if squares[i] * inverse < 1.0 else 0.0
    return at_threshold(gain, width, dim)


@dataclass(frozen=True)
class Msac(ThresholdScore):
    """Minus the sum of min(r^2, threshold^2)."""

    kernel = truncated_squares

    def _from_gain(self, gain: float, rows: int) -> float:
        return (gain - rows) * self.threshold**2
