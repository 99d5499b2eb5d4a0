"""The covariance of a fitted model: Huber's for an M-estimator, carried to the model's public parameters."""

from typing import TYPE_CHECKING

import numpy as np

from sigmafree.engine.interfaces import Geometry, step
from sigmafree.engine.polish import information
from sigmafree.jit.arrays import Array, Matrix, Vector
from sigmafree.jit.compile import stage

if TYPE_CHECKING:
    from sigmafree.fitting.run import Run

NUDGE = 1e-6  # In the normalised frame, where parameters are near 1.


@stage
def stepped(geometry: Geometry, model: Vector, delta: Vector) -> Vector:
    moved = np.empty(len(model))
    step(geometry.step, model, geometry.constants, delta, moved)
    return moved


class Uncertainty:
    """Computes the covariance on first use. It keeps the working set until then, and never a large table."""

    def __init__(self, run: "Run") -> None:
        self._run: Run | None = run
        self._matrix: Matrix | None = None
        if run.final_rows.values is run.problem.table:
            self.matrix()

    def matrix(self) -> Matrix | None:
        if (run := self._run) is not None:
            self._matrix, self._run = _covariance(run), None
        return self._matrix

    def __getstate__(self) -> dict[str, object]:
        return {"_matrix": self.matrix(), "_run": None}


def _slopes(run: "Run") -> Array:
    """The derivative of the public parameters by each free direction."""
    assert run.vector is not None
    slopes = []
    for delta in NUDGE * np.eye(run.geometry.directions)[run.geometry.free]:
        ahead, behind = (run.problem.decode(stepped.run(run.geometry, run.vector, sign * delta)) for sign in (1, -1))
        slopes.append(run.problem.difference(ahead, behind) / (2 * NUDGE))
    return np.array(slopes).T


def _covariance(run: "Run") -> Matrix | None:
    assert run.vector is not None
    if not run.problem.has_covariance:
        return None
    system, weight, curvature, spread = information.run(run.geometry, run.final_rows, run.vector, run.loss)
    lower, slopes = np.tril(system[:-1]), _slopes(run)
    scale = np.sqrt(lower.diagonal())
    freedom = max(len(run.inliers()) * run.geometry.dim - run.geometry.dof, 0)
    if not (curvature > 0 and freedom and scale.min() > 0):
        return np.full((len(slopes),) * 2, np.nan)
    # A model with more parameters than degrees of freedom has directions that change nothing.
    strengths, directions = np.linalg.eigh(lower / np.outer(scale, scale))
    kept = slice(-run.geometry.dof, None)
    root = (slopes / scale) @ directions[:, kept] / np.sqrt(np.maximum(strengths[kept], 1e-16))
    variance = spread * weight / curvature**2 * (1 + run.geometry.dof / freedom)
    return variance * root @ root.T
