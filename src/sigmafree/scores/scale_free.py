"""The scale-free score (Pritts, Seegräber and Köser 2026, arXiv 2606.27385)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.checks import as_positive
from sigmafree.core.interfaces import Evaluation, Scoring, evaluate
from sigmafree.jit.arrays import Vector
from sigmafree.jit.compile import stage
from sigmafree.jit.pointers import address_of
from sigmafree.scores.base import Score, squared
from sigmafree.scores.sweep import REACH, sweep
from sigmafree.scores.width import settle_width

# The default prior, in half-widths: two pseudo-residuals of a twentieth keep a few lucky rows from winning, and a
# rounding of each residual keeps a layer of exact ones from winning.
PRIOR_SCALE, ROUNDING = 1 / 20, 1 / 200
DEFAULT_SETTINGS = 1.0, 0.0, PRIOR_SCALE**2, ROUNDING**2
COARSE_SETTINGS = 1.0, 0.0, 0.0, PRIOR_SCALE**2


@stage
def _settled(
    scoring: Scoring, squares: Vector, dim: int, dof: int, scale: float
) -> tuple[float, tuple[float, float, float]]:
    width, found = settle_width(
        scoring,
        squares,
        np.ones(len(squares)),
        dim,
        dof,
        scale,
        (scoring.least_width, math.inf),
        np.empty((2, len(squares))),
    )
    return width, found[:]


def fixed_scoring(width: float, extent: float, dim: int, coarse: bool = False) -> Scoring:
    """The default score at one half-width. If `coarse`, it is blind to residuals under the prior's scale."""
    settings = np.array(COARSE_SETTINGS if coarse else DEFAULT_SETTINGS)
    return Scoring(address_of(sweep, evaluate), settings, width, 0.0, REACH * math.sqrt(dim), extent)


@dataclass(frozen=True)
class ScaleFree(Score):
    """The likelihood of the best inlier set, with the noise variance integrated out.

    Parameters
    ----------
    half_width
        Outliers are taken as uniform within this distance, in the caller's units. By default it follows the data.
    prior
        The shape and rate (a0, b0) of an inverse-gamma prior on the variance; (0, 0) is Jeffreys'. By default it
        follows the half-width.
    """

    half_width: float | None = None
    prior: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.half_width is not None:
            object.__setattr__(self, "half_width", as_positive(self.half_width, "half_width"))
        if self.prior is not None and (np.shape(self.prior) != (2,) or not all(0 <= p < math.inf for p in self.prior)):
            raise ValueError(f"prior must be a shape and a rate, both finite and from 0 up, not {self.prior!r}")

    def scoring(self, unit: float, extent: float, dim: int, widths: tuple[float, float]) -> Scoring:
        if self.prior is None:
            settings = np.array(DEFAULT_SETTINGS)
        else:
            settings = np.array((self.prior[0], float(self.prior[1]) / unit**2, 0.0, 0.0), float)
        first, least = (
            (widths[0] * extent, widths[1] * extent) if self.half_width is None else (self.half_width / unit, 0.0)
        )
        return Scoring(address_of(sweep, evaluate), settings, first, least, REACH * math.sqrt(dim), extent)

    def evaluate(self, residuals: ArrayLike, dim: int | None = None, dof: int = 0) -> Evaluation:
        """The score, with the threshold (`cut`) and the noise (`scale`) that it implies.

        With no half-width, the residuals choose one, starting from their median. Scores at different half-widths do
        not compare.
        """
        squares, dim = squared(residuals, dim)
        positive = squares[(squares > 0) & (squares < math.inf)]
        typical = math.sqrt(np.median(positive)) if len(positive) else 1.0
        scoring = self.scoring(1.0, typical, dim, (1.0, 1e-9))
        if self.half_width is None:
            width, numbers = _settled.run(scoring, squares, dim, dof, typical)
            found = Evaluation(*numbers)
        else:
            width, work = float(self.half_width), np.empty((2, len(squares)))
            found = sweep.run(squares, np.ones(len(squares)), dim, dof, width, scoring.settings, work)
        return found._replace(value=found.value - len(squares) * dim * math.log(2 * width))

    def __call__(self, residuals: ArrayLike, dim: int | None = None, dof: int = 0) -> float:
        return self.evaluate(residuals, dim, dof).value
