"""The covariance of a fitted model: Huber's for an M-estimator, carried to the model's public parameters."""

from typing import TYPE_CHECKING, Any

import numpy as np

from sigmafree.engine.interfaces import Geometry, linearise, step
from sigmafree.engine.least_squares import Loss, penalise, square_at
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import helper, stage
from sigmafree.jit.lanes import WIDTH, packs

if TYPE_CHECKING:
    from sigmafree.fitting.run import Run

MOST_LEVERAGE = 0.9
LEAST_CURVATURE = 0.25  # Of the weighted Hessian. In a small sample the robust one can vanish by luck.
NUDGE = 1e-6  # In the normalised frame, where parameters are near 1.


@stage
def stepped(geometry: Geometry, model: Vector, delta: Vector) -> Vector:
    moved = np.empty(len(model))
    step(geometry.step, model, geometry.constants, delta, moved)
    return moved


@stage
def linearised(geometry: Geometry, rows: Matrix, model: Vector, loss: Loss) -> tuple[Tensor, Vector, Vector]:
    """Every row's residual and derivatives, and its weight and curvature under the loss."""
    terms = np.empty((geometry.directions + 1, geometry.components, rows.shape[1]))
    robust, bent = np.empty(rows.shape[1]), np.empty(rows.shape[1])
    linearise(geometry.linearise, model, geometry.constants, rows, 0, rows.shape[1] // WIDTH, terms)
    _weigh(packs(terms), geometry.dim, loss, packs(robust), packs(bent))
    return terms, robust, bent


@helper
def _weigh(terms: Any, dim: int, loss: Loss, robust: Any, bent: Any) -> None:
    for j in range(len(robust)):
        _, robust[j], bent[j], _ = penalise(loss, square_at(terms, dim, j), dim)


class Uncertainty:
    """Computes the covariance on first use. It keeps the working set until then, and never a large table."""

    def __init__(self, run: "Run", share: float) -> None:
        self._share = share
        self._run: Run | None = run
        self._matrix: Matrix | None = None
        run.problem.release()

    def matrix(self) -> Matrix | None:
        if (run := self._run) is not None:
            self._matrix, self._run = _covariance(run, self._share), None
        return self._matrix

    def __getstate__(self) -> dict[str, object]:
        return {"_matrix": self.matrix(), "_run": None}


def _slopes(run: "Run") -> Array:
    """The derivative of the public parameters by each free direction."""
    slopes = []
    for delta in NUDGE * np.eye(run.geometry.directions)[run.geometry.free]:
        ahead, behind = (run.problem.decode(stepped.run(run.geometry, run.answer, sign * delta)) for sign in (1, -1))
        slopes.append(run.problem.difference(ahead, behind) / (2 * NUDGE))
    return np.array(slopes).T


def _covariance(run: "Run", share: float) -> Matrix | None:
    """The sandwich A^-1 B A^-1, with each row's pull enlarged for its own leverage (MacKinnon and White 1985)."""
    if not run.problem.has_covariance:
        return None
    geometry, slopes = run.geometry, _slopes(run)
    terms, robust, bent = linearised.run(geometry, run.rows.values, run.answer, run.loss)
    priors = run.polish_weights * run.counts
    used = (robust * priors > 0).nonzero()[0]
    terms, robust, bent, priors = terms[:, : geometry.dim, used], robust[used], bent[used], priors[used]
    residuals, J = terms[0], terms[1 + geometry.free]
    scale = np.sqrt(np.einsum("acn,acn,n->a", J, J, robust * priors))
    if len(used) * geometry.dim <= geometry.dof or not 0 < scale.min() <= scale.max() < np.inf:
        return np.full((len(slopes),) * 2, np.nan)

    # Whiten, leaving out the directions that change nothing: a user's model may have more than its degrees of freedom.
    J /= scale[:, None, None]
    strengths, directions = np.linalg.eigh(np.tensordot(J * (robust * priors), J, ((1, 2), (1, 2))))
    whiten = (directions / np.sqrt(np.maximum(strengths, 1e-16)))[:, -geometry.dof :]
    J = np.tensordot(whiten.T, J, 1)
    size = np.square(J).sum((0, 1)) * priors
    leverage = np.minimum(size * robust / run.counts[used] / geometry.dim, MOST_LEVERAGE)
    pulls = np.einsum("acn,cn->an", J, residuals) * (robust * priors / np.sqrt(run.counts[used]) / (1 - leverage))
    hessian = np.tensordot(J * (bent * priors), J, ((1, 2), (1, 2)))
    strengths, directions = np.linalg.eigh(hessian)
    root = (slopes / scale) @ whiten @ (directions / np.maximum(strengths, LEAST_CURVATURE)) @ directions.T @ pulls
    return root @ root.T * share
