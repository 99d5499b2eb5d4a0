"""The covariance of a fitted model: Huber's for an M-estimator, carried to the model's public parameters."""

import math
from typing import Any

import numpy as np

from sigmafree.core.interfaces import Geometry, Rows, jacobian, prior_variance, retract
from sigmafree.core.loss import Loss, make_round, penalise, square_at
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import helper, stage
from sigmafree.jit.lanes import WIDTH, packs
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.shared_errors import SHARED, by_blocks, in_series

BOUNDED = {"direction": ("direction", "normal"), "radius": ("radius", "axes", "major_radius")}
MAX_LEVERAGE = 0.9
MIN_CURVATURE = 0.25  # Of the weighted Hessian. In a small sample the robust one can vanish by luck.
NUDGE = 1e-6  # In the normalised frame, where parameters are near 1.
POOLED = 10  # Residuals for each parameter at which the sandwich and the pooled variance count alike.


@stage
def stepped(geometry: Geometry, model: Vector, delta: Vector) -> Vector:
    moved = np.empty(len(model))
    retract(geometry.retract, model, geometry.constants, delta, moved)
    return moved


@stage
def linearised(geometry: Geometry, rows: Rows, model: Vector, loss: Loss) -> tuple[Tensor, Vector, Vector]:
    """Every row's residual and derivatives, and its weight and curvature under the loss."""
    padded = rows.values.shape[1]
    terms = np.empty((geometry.directions + 1, geometry.components, padded))
    robust, bent = np.empty(padded), np.empty(padded)
    jacobian(geometry.jacobian, model, geometry.constants, rows.values, 0, padded // WIDTH, terms)
    if loss.stretch or loss.shear:
        make_round(packs(terms), loss, padded // WIDTH)
    _weigh(packs(terms), packs(rows.precisions), geometry.dim, loss, packs(robust), packs(bent))
    return terms, robust, bent


@helper
def _weigh(terms: Any, precisions: Any, dim: int, loss: Loss, robust: Any, bent: Any) -> None:
    for j in range(len(robust)):
        _, robust[j], bent[j], _ = penalise(loss, square_at(terms, dim, j) * precisions[j], dim)


class Uncertainty:
    """Computes the covariance on first use. It keeps the working set until then, and never the whole table."""

    _candidate: Candidate | None = None

    def __init__(self, candidate: Candidate | None, matrix: Matrix | None = None, held: tuple[str, ...] = ()) -> None:
        """What is `held` by a constraint was not measured, and gets NaN."""
        self._candidate, self._matrix, self._held = candidate, matrix, held

    def matrix(self) -> Matrix | None:
        if (candidate := self._candidate) is not None:
            self._matrix, self._candidate = _covariance(candidate), None
            if self._held and self._matrix is not None:
                unknown = _held_by(candidate, self._held)
                if candidate.data.spec.nonlinear:
                    self._matrix = _given(self._matrix, unknown)
                self._matrix[unknown], self._matrix[:, unknown] = np.nan, np.nan
        return self._matrix

    def __getstate__(self) -> dict[str, object]:
        return {"_matrix": self.matrix()}


def _given(matrix: Matrix, fixed: Array) -> Matrix:
    """The covariance of the other parameters while these stay as they are."""
    for k in np.flatnonzero(fixed):
        if matrix[k, k] > 0:
            matrix = matrix - np.outer(matrix[k] / matrix[k, k], matrix[k])
    return matrix


def _held_by(candidate: Candidate, constraints: tuple[str, ...]) -> Array:
    """Which of the public parameters the constraints of these names bound."""
    model = candidate.data.spec.decode(candidate.vector, candidate.data.frame)
    if candidate.data.spec.nonlinear:  # A curve's bounds go by its parameters' names.
        return np.isin(model.names, constraints)
    fields = {name for constraint in constraints for name in BOUNDED[constraint]}
    return np.concatenate(
        [np.full(np.size(value), name in fields) for name, value in model.offsets_from(model).items()]
    )


def _slopes(candidate: Candidate) -> Array:
    """The derivative of the public parameters by each free direction."""
    spec, frame, geometry = candidate.data.spec, candidate.data.frame, candidate.data.geometry
    assert spec.difference is not None
    slopes = []
    for delta in NUDGE * np.eye(geometry.directions)[geometry.free]:
        ahead, behind = (spec.decode(stepped.run(geometry, candidate.vector, sign * delta), frame) for sign in (1, -1))
        slopes.append(spec.difference(ahead, behind) / (2 * NUDGE))
    return np.array(slopes).T


def _covariance(candidate: Candidate) -> Matrix | None:
    """The sandwich A^-1 B A^-1, with each row's pull enlarged for its own leverage (MacKinnon and White 1985)."""
    data, rows = candidate.data, candidate.rows
    if data.spec.difference is None:
        return None
    geometry, slopes = data.geometry, _slopes(candidate)
    terms, robust, bent = linearised.run(geometry, rows, candidate.vector, candidate.loss)
    used = (robust * rows.weights > 0).nonzero()[0]
    counts = data.counts[used] if data.spec.replicated else np.ones(len(used))
    terms = terms[:, : geometry.dim, used] * np.sqrt(rows.precisions[used])
    robust, bent, priors = robust[used], bent[used], rows.weights[used] * counts
    residuals, J = terms[0], terms[1 + geometry.free]
    # A prior counts as one more row for each direction that it holds.
    weights, spreads, firmness = robust * priors, np.zeros(len(J)), np.zeros(len(J))
    if held := len(geometry.spreads):
        spreads[-held:] = geometry.spreads
        spread = np.square(residuals * weights).sum() / geometry.dim
        firmness[-held:] = prior_variance(spread, weights.sum()) / np.square(geometry.spreads)
    scale = np.sqrt(np.einsum("acn,acn,n->a", J, J, weights) + firmness)
    freedom = counts.sum() * geometry.dim - geometry.dof
    if freedom <= 0 or not 0 < scale.min() <= scale.max() < np.inf:
        return np.full((len(slopes),) * 2, np.nan)

    # Whiten, leaving out the directions that change nothing: a user's model may have more than its degrees of freedom.
    J /= scale[:, None, None]
    strengths, directions = np.linalg.eigh(
        np.tensordot(J * weights, J, ((1, 2), (1, 2))) + np.diag(firmness / scale**2)
    )
    whiten = (directions / np.sqrt(np.maximum(strengths, 1e-16)))[:, -geometry.dof :]
    J, guesses = np.tensordot(whiten.T, J, 1), whiten.T * (np.sqrt(firmness) / scale)
    factors = robust * priors / np.sqrt(counts)
    leverage = np.minimum(np.square(J).sum((0, 1)) * priors * robust / counts / geometry.dim, 1.0)
    pulls = np.einsum("acn,cn->an", J, residuals) * (factors / (1 - np.minimum(leverage, MAX_LEVERAGE)))
    place = slice(*data.spec.place_columns)
    places, clear = rows.values[place, used] / data.frame.radius[place, None], SHARED - math.log10(data.share)
    shared = by_blocks(pulls, places, geometry.dim, clear)
    if data.spec.response is not None and geometry.dim == 1:
        serial = in_series(J[:, 0] * np.sqrt(weights), residuals[0] * np.sqrt(weights), places, clear)
        shared = max(shared, serial, key=np.trace)
    # A few rows measure each direction's pull badly, so they lean on each component's pooled variance.
    variances = np.square(residuals * robust) @ counts / (np.square(robust) @ counts)
    spreads_of_rows = np.outer(variances * (counts.sum() * geometry.dim / freedom), np.square(factors))
    pooled = np.tensordot(J * spreads_of_rows, J, ((1, 2), (1, 2)))
    # A row that the model must pass through, as a category's only one, shows nothing of its own noise.
    blind = np.maximum(leverage - MAX_LEVERAGE, 0.0) / (1 - MAX_LEVERAGE)
    own = pulls @ pulls.T + np.tensordot(J * (spreads_of_rows * blind), J, ((1, 2), (1, 2)))
    trust = freedom / (freedom + POOLED * geometry.dof)
    # The loss bends only along each residual. Averaged over directions that is steadier, but wrong for lopsided noise.
    along = np.einsum("acn,cn->an", J, residuals) / np.sqrt(np.square(residuals).sum(0) + 1e-300)
    averaged = np.tensordot(J * ((bent + trust * (robust - bent)) * priors), J, ((1, 2), (1, 2)))
    strengths, directions = np.linalg.eigh(
        averaged - along * (trust * geometry.dim * (robust - bent) * priors) @ along.T + guesses @ guesses.T
    )
    bread = (slopes / scale) @ whiten @ (directions / np.maximum(strengths, MIN_CURVATURE)) @ directions.T
    # The rows beyond the working set shrink only the errors that no neighbours share.
    independent = trust * own + (1 - trust) * pooled
    if data.spec.replicated:  # A response's noise is often uneven, in rows too few to prove it. So any excess counts.
        excess, axes = np.linalg.eigh(own - pooled)
        independent += (1 - trust) * (axes * np.maximum(excess, 0.0)) @ axes.T
    return bread @ (independent * data.share + shared + guesses * (firmness * spreads**2) @ guesses.T) @ bread.T
