"""Projective maps by least squares, for two calls of OpenCV's that no built-in model answers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

SINGULAR = 1e-7  # Beside the largest singular value, what single precision leaves of a zero.
MAX_STEPS, SETTLED = 50, 1e-10


def _apply(matrix: Array, points: Array) -> tuple[Array, Array]:
    """The images of the points, and their depths."""
    image = points @ matrix[:, :-1].T + matrix[:, -1]
    with np.errstate(all="ignore"):
        return image[:, :2] / image[:, 2:], image[:, 2:]


def _normalised(points: Array) -> tuple[Array, Array]:
    """Points centred and of unit spread (Hartley 1997), and the matrix that makes them so."""
    centre = points.mean(0, dtype=float)
    scale = (points - centre).std() or 1.0
    matrix = np.eye(len(centre) + 1)
    matrix[:-1, -1] = -centre
    matrix[:-1] /= scale
    return (points - centre) / scale, matrix


def _equations(source: Array, target: Array, weights: Array) -> Array:
    """Two rows for each match, which a matrix that maps it exactly takes to zero."""
    x = np.c_[source, np.ones(len(source))] * weights
    return np.c_[x, 0 * x, -target[:, :1] * x, 0 * x, x, -target[:, 1:] * x].reshape(2 * len(x), -1)


def _refined(matrix: Array, source: Array, target: Array, weights: Array) -> Array:
    """Levenberg-Marquardt on the distances in the image. The damping also fixes the scale."""

    def errors(matrix: Array) -> Array:
        return ((_apply(matrix, source)[0] - target) * weights).ravel()

    error, damping = errors(matrix), 1e-6
    for _ in range(MAX_STEPS if np.isfinite(error).all() else 0):
        image, depth = _apply(matrix, source)
        jacobian = _equations(source, image, weights / depth)
        normal = jacobian.T @ jacobian
        step = np.linalg.solve(normal + damping * normal.trace() * np.eye(len(normal)), jacobian.T @ error)
        if np.abs(step).max() < SETTLED:
            break
        moved = matrix - step.reshape(matrix.shape)
        if np.linalg.norm(trial := errors(moved)) < np.linalg.norm(error):
            matrix, error, damping = moved, trial, max(damping / 10, 1e-12)
        else:
            damping *= 10
    return matrix


def projective_map(source: Array, target: Array, weights: Array | None = None, refine: bool = True) -> Array | None:
    """The 3 x (d + 1) matrix that best takes (N, d) points to (N, 2) pixels, or None if they do not determine one."""
    unknowns = 3 * source.shape[1] + 2
    if 2 * len(source) < unknowns:
        return None
    (source, before), (target, after) = _normalised(source), _normalised(target)
    roots = np.ones((len(source), 1)) if weights is None else np.sqrt(weights)[:, None]
    _, sizes, directions = np.linalg.svd(np.linalg.qr(_equations(source, target, roots), "r"))
    matrix = directions[-1].reshape(3, -1)
    if sizes[unknowns - 1] <= SINGULAR * sizes[0] or np.linalg.matrix_rank(matrix[:, :3], rtol=SINGULAR) < 3:
        return None
    return np.linalg.solve(after, _refined(matrix, source, target, roots) if refine else matrix) @ before


@dataclass(frozen=True)
class Projection:
    """A camera of which nothing is known, as a model for `sigmafree.fit`: x ~ matrix (X, 1)."""

    matrix: Array
    sample_size = 6
    dof = 11

    @classmethod
    def from_sample(cls, X: Array, x: Array) -> list[Self]:
        matrix = projective_map(X, x, refine=False)
        return [] if matrix is None else [cls(matrix)]

    @classmethod
    def least_squares(cls, X: Array, x: Array, weights: Array) -> Self | None:
        matrix = projective_map(X, x, weights)
        return None if matrix is None else cls(matrix)

    def residual_vectors(self, X: Array, x: Array) -> Array:
        return _apply(self.matrix, X)[0] - x

    def residuals(self, X: Array, x: Array) -> Array:
        return np.linalg.norm(self.residual_vectors(X, x), axis=1)

    def intrinsics(self, seen: Array) -> Array:
        """K, with no skew, as OpenCV has none. Only a negative fy puts the points `seen` before a mirrored camera."""
        M = self.matrix[:, :3]
        K = np.linalg.qr(M[::-1].T).R.T[::-1, ::-1]  # M = K R, through the QR of its reversed rows.
        K = K * np.sign(K.diagonal()) / abs(K[2, 2])
        handedness = np.sign(np.linalg.det(M) * np.median(_apply(self.matrix, seen)[1]))
        return np.array([[K[0, 0], 0, K[0, 2]], [0, handedness * K[1, 1], K[1, 2]], [0, 0, 1]])
