"""Counting (Fischler and Bolles 1981)."""

from dataclasses import dataclass

from sigmafree.core.interfaces import Evaluation
from sigmafree.jit.arrays import Matrix, Vector
from sigmafree.jit.compile import kernel
from sigmafree.scores.base import ThresholdScore, at_threshold


@kernel
def count(
    squares: Vector, weights: Vector, dim: int, dof: int, width: float, settings: Vector, work: Matrix
) -> Evaluation:
    gain = 0.0
    for i in range(len(squares)):
        gain += weights[i] if squares[i] < width * width else 0.0
    return at_threshold(gain, width, dim)


@dataclass(frozen=True)
class Ransac(ThresholdScore):
    """The number of residuals under the threshold."""

    kernel = count
