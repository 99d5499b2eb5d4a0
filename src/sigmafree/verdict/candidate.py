"""A polished model, with the noise that its rows show."""

from typing import NamedTuple, TypeAlias

import numpy as np

from sigmafree.core.interfaces import Evaluation, Rows
from sigmafree.core.loss import Loss
from sigmafree.data.working_set import Data, FlatData
from sigmafree.jit.arrays import Indices, Mask, Vector
from sigmafree.jit.compile import shared, shared_stage
from sigmafree.verdict.field import Field
from sigmafree.verdict.noise import Noise

CORE_SIGMAS = 4.5  # Gaussian noise ends here.


class FlatCandidate(NamedTuple):
    """The fields of a `Candidate` that a stage can take."""

    data: FlatData
    vector: Vector
    noise: Noise
    loss: Loss
    rows: Rows
    squares: Vector
    inliers: Mask
    size: int


class Candidate(NamedTuple):
    data: Data
    vector: Vector
    noise: Noise
    field: Field | None  # How the noise varies from place to place, if it does.
    loss: Loss
    rows: Rows  # Those of `data`, with the weights and precisions of the final fit.
    squares: Vector  # Each row's squared residual, standardised by its precision.
    inliers: Mask
    size: int
    scored: tuple[Evaluation, float] | None = None  # Its score on `data` and that score's width, if they are known.
    measured: tuple[Vector, Vector] | None = None  # A vector, and every row's distance from it in the caller's units.

    @property
    def distances(self) -> Vector | None:
        return self.measured[1] if self.measured and self.measured[0] is self.vector else None

    @property
    def members(self) -> Indices:
        return self.inliers.nonzero()[0]

    def moved_to(self, vector: Vector) -> "Candidate":
        """Another model under the same noise."""
        squares = self.data.squares(vector) * self.rows.precisions[: self.data.length]
        inliers = squares <= self.noise.cut**2
        return self._replace(vector=vector, squares=squares, inliers=inliers, size=int(inliers.sum()), scored=None)

    def mass_of(self, rows: Mask) -> float:
        """Their number. Lying near an epipolar line proves little, so there each counts as its prior says."""
        return float(self.data.masses @ rows if self.data.geometry.high_leverage else np.count_nonzero(rows))

    @property
    def support(self) -> float:
        return self.mass_of(self.inliers)

    @property
    def core_cut(self) -> float:
        return core_cut_of(self.noise)

    @property
    def core(self) -> Indices:
        return core_of(self)

    @property
    def flat(self) -> FlatCandidate:
        data = FlatData._make(self.data[: len(FlatData._fields)])
        return FlatCandidate(data, self.vector, self.noise, self.loss, self.rows, self.squares, self.inliers, self.size)


AnyCandidate: TypeAlias = Candidate | FlatCandidate


@shared
def core_cut_of(noise: Noise) -> float:
    """The cut without the tails, for tests that take the noise as Gaussian."""
    return min(noise.cut, CORE_SIGMAS * noise.sigma)


@shared_stage
def core_of(candidate: AnyCandidate) -> Indices:
    return (candidate.squares <= core_cut_of(candidate.noise) ** 2).nonzero()[0]
