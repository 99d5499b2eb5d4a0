"""Small linear systems in lanes."""

from typing import Any

from sigmafree.jit.compile import helper
from sigmafree.jit.lanes import splat, sqrt, where


@helper
def eliminate(system: Any, wanted: int) -> None:
    """Gauss-Jordan with row pivoting on [A | B]. Rows from `wanted` on end with A^-1 B in place of B."""
    height, width = system.shape
    for k in range(height):
        for i in range(k + 1, height):
            swap = abs(system[i, k]) > abs(system[k, k])
            for j in range(k, width):
                upper, lower = system[k, j], system[i, j]
                system[k, j], system[i, j] = where(swap, lower, upper), where(swap, upper, lower)
        inverse = 1.0 / system[k, k]
        for j in range(k + 1, width):
            system[k, j] *= inverse
        for i in range(wanted if wanted < k else k, height):
            if i != k:
                factor = system[i, k]
                for j in range(k + 1, width):
                    system[i, j] -= factor * system[k, j]


@helper
def null_space(vectors: Any, equations: int) -> None:
    """Gram-Schmidt on a square array. Its rows after the first `equations` become a basis of their null space."""
    size = len(vectors)
    for k in range(size):
        if k >= equations:
            # Generic seeds keep an axis-aligned solution from having a zero coefficient on any basis vector.
            for j in range(size):
                vectors[k, j] = splat((0.7548776662 * (k * size + j) ** 2) % 1.0 - 0.5)
        for i in range(k):
            overlap = splat(0.0)
            for j in range(size):
                overlap += vectors[i, j] * vectors[k, j]
            for j in range(size):
                vectors[k, j] -= overlap * vectors[i, j]
        length = splat(0.0)
        for j in range(size):
            length += vectors[k, j] * vectors[k, j]
        inverse = 1.0 / sqrt(length)
        for j in range(size):
            vectors[k, j] *= inverse
