"""Relative pose from five matches (Nistér 2004, "An efficient solution to the five-point relative pose problem")."""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from sigmafree.jit.algebra import (
    Triple,
    along,
    apply,
    cofactors,
    cross,
    crossed,
    dot,
    fill,
    flat,
    matrix_at,
    null_vector,
    times,
    transposed,
    triple_at,
)
from sigmafree.jit.arrays import IndexMatrix, Matrix, Vector
from sigmafree.jit.compile import helper, inlined, kernel
from sigmafree.jit.lanes import Lanes, splat, sqrt, stack_lanes, where
from sigmafree.solvers.batch import emit
from sigmafree.solvers.elimination import eliminate
from sigmafree.solvers.polynomial import add_product, real_roots, value_at
from sigmafree.solvers.seven_point import epipolar_basis, inner

# E = x X + y Y + z Z + w W with w = 1. Elimination removes the first ten cubic terms; the rest are x, y and 1 times
# rising powers of z.
LINEAR = "xyzw"
QUADRATIC = ["".join(pair) for pair in combinations_with_replacement(LINEAR, 2)]
CUBIC = [
    "xxx",
    "yyy",
    "xxy",
    "xyy",
    "xxz",
    "xxw",
    "yyz",
    "yyw",
    "xyz",
    "xyw",
    "xww",
    "xzw",
    "xzz",
    "yww",
    "yzw",
    "yzz",
    "www",
    "zww",
    "zzw",
    "zzz",
]


def _product_table(terms: Any, products: list[str]) -> Any:
    return np.array([[products.index("".join(sorted(a + b, key=LINEAR.index))) for b in LINEAR] for a in terms])


TO_QUADRATIC, TO_CUBIC = _product_table(LINEAR, QUADRATIC), _product_table(QUADRATIC, CUBIC)


@inlined
def _add_terms(target: Any, table: Any, terms: Any, basis: Any, entry: int, factor: float) -> None:
    """target += factor terms E[entry]."""
    for j in range(4):
        coefficient = basis[j, entry] * factor
        for i in range(len(table)):
            target[table[i, j]] += terms[i] * coefficient


@helper
def _constraints(basis: Any, system: Any) -> None:
    """The ten cubics (E E' - tr(E E') / 2) E = 0 and det E = 0."""
    entries, gram, minor = stack_lanes(9, 4), stack_lanes(9, 10), stack_lanes(10)
    for entry in range(9):
        fill(gram[entry], splat(0.0))
        for j in range(4):
            entries[entry, j] = basis[j, entry]
    for i in range(3):
        for j in range(i + 1):
            for k in range(3):
                _add_terms(gram[3 * i + j], TO_QUADRATIC, entries[3 * i + k], basis, 3 * j + k, 1.0)
    for term in range(10):
        half_trace = (gram[0, term] + gram[4, term] + gram[8, term]) * 0.5
        for i in range(3):
            gram[4 * i, term] -= half_trace
        fill(system[term], splat(0.0))
    for i in range(3):
        for j in range(3):
            for k in range(3):
                symmetric = 3 * i + k if i > k else 3 * k + i
                _add_terms(system[3 * i + j], TO_CUBIC, gram[symmetric], basis, 3 * k + j, 1.0)
        fill(minor, splat(0.0))
        for turn in range(1, 3):
            _add_terms(minor, TO_QUADRATIC, entries[3 + (i + turn) % 3], basis, 6 + (i + 3 - turn) % 3, 3.0 - 2 * turn)
        _add_terms(system[9], TO_CUBIC, minor, basis, i, 1.0)


@helper
def _hide_z(system: Any, B: Any, determinant: Any) -> None:
    """B(z) (x, y, 1)' = 0, from pairs of reduced rows whose leading terms differ by a factor z; and det B(z)."""
    minor = stack_lanes(7)
    for i in range(3):
        for j in range(3):
            fill(B[i, j], splat(0.0))
            for power in range(4 if j == 2 else 3):
                B[i, j, power] += system[4 + 2 * i, 10 + 3 * j + power]
                B[i, j, power + 1] -= system[5 + 2 * i, 10 + 3 * j + power]
    fill(determinant, splat(0.0))
    for i in range(3):
        fill(minor, splat(0.0))
        for turn in range(1, 3):
            add_product(minor, B[(i + turn) % 3, 0, :4], B[(i + 3 - turn) % 3, 1, :4], 3.0 - 2 * turn)
        add_product(determinant, minor, B[i, 2], 1.0)


@inlined
def depths(R: Triple, t: Triple, x1: Triple, x2: Triple) -> tuple[Lanes, Lanes]:
    """Positive multiples of a match's depths in the two cameras."""
    turned = apply(R, x1)
    normal = cross(turned, x2)
    return dot(cross(x2, t), normal), dot(cross(turned, t), normal)


@helper
def emit_facing(
    models: Matrix, found: int, samples: IndexMatrix, rays: Any, R: Triple, t: Triple, log_zooms: Any
) -> int:
    """The pose with t or -t, if either puts the sample in front of both cameras."""
    ahead = behind = t[0] < 2.0
    for i in range(len(rays)):
        first, second = depths(R, t, triple_at(rays[i], 0), triple_at(rays[i], 3))
        ahead &= (first > 0.0) & (second > 0.0)
        behind &= (first < 0.0) & (second < 0.0)
    entries = flat(R) + times(t, where(ahead, 1.0, -1.0)) + log_zooms
    return emit(models, found, samples, ahead | behind, entries)


@helper
def _emit_pose(models: Matrix, found: int, samples: IndexMatrix, rays: Any, E: Triple, log_zooms: Any) -> int:
    """Of E's four poses, the one with the sample in front of both cameras. R = cof E -+ [t]x E (Horn 1990)."""
    scale = sqrt(2.0 / inner(E, E))
    E = times(E[0], scale), times(E[1], scale), times(E[2], scale)
    t = null_vector(transposed(E))
    along_t, across_t = cofactors(E), crossed(t, E)
    x1, x2 = triple_at(rays[0], 0), triple_at(rays[0], 3)
    twist = where(dot(cross(t, apply(across_t, x1)), cross(t, x2)) > 0.0, 1.0, -1.0)
    R = (
        along(along_t[0], across_t[0], twist),
        along(along_t[1], across_t[1], twist),
        along(along_t[2], across_t[2], twist),
    )
    return emit_facing(models, found, samples, rays, R, t, log_zooms)


@kernel
def five_point(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    rays, vectors, system = stack_lanes(5, 6), stack_lanes(9, 9), stack_lanes(10, 20)
    B, determinant, roots, entries = stack_lanes(3, 3, 5), stack_lanes(11), stack_lanes(10), stack_lanes(9)
    log_zooms = epipolar_basis(rows, samples, constants, rays, vectors)
    _constraints(vectors[5:], system)
    eliminate(system, 4)
    _hide_z(system, B, determinant)
    found = 0
    for r in range(real_roots(determinant, roots)):
        z = roots[r]
        for j in range(9):
            entries[j] = value_at(B[j // 3, j % 3], z)
        x, y, w = null_vector(matrix_at(entries, 0))
        for j in range(9):
            entries[j] = x * vectors[5, j] + y * vectors[6, j] + w * (z * vectors[7, j] + vectors[8, j])
        found = _emit_pose(models, found, samples, rays, matrix_at(entries, 0), log_zooms)
    return found
