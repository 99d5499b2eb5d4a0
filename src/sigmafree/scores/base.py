"""What all scores share."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.checks import as_positive, as_real
from sigmafree.core.interfaces import Evaluation, Scoring, evaluate
from sigmafree.jit.arrays import Vector
from sigmafree.jit.compile import Kernel, inlined
from sigmafree.jit.pointers import address_of


class Score(ABC):
    """Ranks models by their residuals. Higher is better."""

    @abstractmethod
    def scoring(self, unit: float, extent: float, dim: int, widths: tuple[float, float]) -> Scoring:
        """This score for residuals that are measured in `unit`. `widths` are the model's first and least half-width."""

    @abstractmethod
    def __call__(self, residuals: ArrayLike, dim: int | None = None, dof: int = 0) -> float:
        """The score of a model with `dof` parameters, from residuals of shape (N,) or (N, dim)."""


def squared(residuals: ArrayLike, dim: int | None) -> tuple[Vector, int]:
    values = as_real(residuals, "residuals").astype(float)
    if values.ndim not in (1, 2):
        raise ValueError(f"residuals must have shape (N,) or (N, dim), not {values.shape}")
    values = values[:, None] if values.ndim == 1 else values
    return np.einsum("ij,ij->i", values, values), dim or values.shape[1]


@dataclass(frozen=True)
class ThresholdScore(Score):
    """A sum over rows of a gain that falls from the model to `threshold`, in the caller's units."""

    threshold: float
    kernel: ClassVar[Kernel[Any, Evaluation]]

    def __post_init__(self) -> None:
        object.__setattr__(self, "threshold", as_positive(self.threshold, "threshold"))

    def _settings(self) -> Vector:
        return np.empty(0)

    def _from_gain(self, gain: float, rows: int) -> float:
        return gain

    def scoring(self, unit: float, extent: float, dim: int, widths: tuple[float, float]) -> Scoring:
        return Scoring(address_of(self.kernel, evaluate), self._settings(), self.threshold / unit, 0.0, 2.0, extent)

    def __call__(self, residuals: ArrayLike, dim: int | None = None, dof: int = 0) -> float:
        squares, dim = squared(residuals, dim)
        weights, work = np.ones(len(squares)), np.empty((2, 0))
        found = self.kernel.run(squares, weights, dim, dof, float(self.threshold), self._settings(), work)
        return self._from_gain(found.value, len(squares))


@inlined
def at_threshold(gain: float, threshold: float, dim: int) -> Evaluation:
    """A threshold is usually set to hold about 99% of Gaussian noise; that gives the scale."""
    return Evaluation(gain, threshold, threshold / (math.sqrt(dim) + 1.6))
