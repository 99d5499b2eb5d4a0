"""Eigenvectors of a small symmetric matrix. A kernel that used `np.linalg` would import SciPy's as it loads."""

import math

import numpy as np

from sigmafree.jit.arrays import Matrix, Vector
from sigmafree.jit.compile import allocating, helper

SWEEPS = 12  # Each squares the error.


@helper
def _turn(first: Vector, second: Vector, cosine: float, sine: float) -> None:
    for k in range(len(first)):
        first[k], second[k] = cosine * first[k] - sine * second[k], sine * first[k] + cosine * second[k]


@allocating
def diagonalise(M: Matrix) -> Matrix:
    """By Jacobi's rotations, in place, so that its diagonal rises. Returns the eigenvectors, one to a line."""
    axes = np.zeros(M.shape)
    for k in range(len(M)):
        axes[k, k] = 1.0
    for _ in range(SWEEPS):
        turned = False
        for q in range(len(M)):
            for p in range(q):
                if abs(M[p, q]) > 1e-16 * (abs(M[p, p]) + abs(M[q, q])) or M[p, p] > M[q, q]:
                    angle, turned = 0.5 * math.atan2(2.0 * M[p, q], M[q, q] - M[p, p]), True
                    cosine, sine = math.cos(angle), math.sin(angle)
                    _turn(M[p], M[q], cosine, sine)
                    _turn(M[:, p], M[:, q], cosine, sine)
                    _turn(axes[p], axes[q], cosine, sine)
        if not turned:
            break
    return axes
