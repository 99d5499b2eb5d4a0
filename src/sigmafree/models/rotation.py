"""What two calibrated views determine when the camera did not move."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.checks import as_rows
from sigmafree.jit.arrays import Array


@dataclass(frozen=True, eq=False)
class Rotation:
    """X2 = R X1."""

    R: Array

    def apply(self, points: ArrayLike) -> Array:
        return as_rows(points, "points", (3,)) @ self.R.T

    def inverse(self) -> "Rotation":
        return Rotation(self.R.T)

    def to_dict(self) -> dict[str, Any]:
        return {"R": np.asarray(self.R).tolist()}
