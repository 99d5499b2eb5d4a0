"""Vectors and 3 x 3 matrices as tuples, of numbers or of lanes. A matrix is a tuple of its rows."""

import math
from typing import Any, TypeAlias

from sigmafree.jit.compile import inlined
from sigmafree.jit.lanes import WIDTH, Lanes, floor, maximum, rough_log2, sqrt, where

Triple: TypeAlias = tuple[Any, Any, Any]


@inlined
def pack_count(rows: int) -> int:
    return (rows + WIDTH - 1) // WIDTH


@inlined
def decay(x: Lanes) -> Lanes:
    """exp(-x) for x >= 0, to about five digits; zero from 64 up, and for NaN."""
    y = x * (1 / 64)
    power = maximum(1.0 - y * (1.0 - y * (0.5 - y * (1 / 6))), 0.0)
    for _ in range(6):
        power *= power
    return where(x < 64.0, power, 0.0)


@inlined
def log(x: Lanes) -> Lanes:
    """ln x for positive x, to about five decimals."""
    rough = rough_log2(x)
    exponent = floor(rough)
    z = (rough - exponent) / (rough - exponent + 2.0)
    y = z * z
    return exponent * math.log(2.0) + 2.0 * z * (1.0 + y * (1 / 3 + y * (1 / 5 + y * (1 / 7 + y * (1 / 8)))))


@inlined
def dot(a: Triple, b: Triple) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def minus(a: Triple, b: Triple) -> Triple:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def times(a: Triple, factor: Any) -> Triple:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def along(a: Triple, b: Triple, factor: Any) -> Triple:
    """a + factor b."""
    return a[0] + b[0] * factor, a[1] + b[1] * factor, a[2] + b[2] * factor


@inlined
def unit(a: Triple) -> Triple:
    return times(a, 1.0 / sqrt(dot(a, a)))


@inlined
def longer(a: Triple, b: Triple) -> Triple:
    first = dot(a, a) > dot(b, b)
    return where(first, a[0], b[0]), where(first, a[1], b[1]), where(first, a[2], b[2])


@inlined
def apply(M: Triple, v: Triple) -> Triple:
    return dot(M[0], v), dot(M[1], v), dot(M[2], v)


@inlined
def transposed(M: Triple) -> Triple:
    return (M[0][0], M[1][0], M[2][0]), (M[0][1], M[1][1], M[2][1]), (M[0][2], M[1][2], M[2][2])


@inlined
def product(A: Triple, B: Triple) -> Triple:
    columns = transposed(B)
    return apply(columns, A[0]), apply(columns, A[1]), apply(columns, A[2])


@inlined
def cofactors(M: Triple) -> Triple:
    """det(M) times the inverse of M's transpose."""
    return cross(M[1], M[2]), cross(M[2], M[0]), cross(M[0], M[1])


@inlined
def null_vector(M: Triple) -> Triple:
    """The unit v with M v = 0, for M of rank 2."""
    a, b, c = cofactors(M)
    return unit(longer(longer(a, b), c))


@inlined
def crossed(t: Triple, M: Triple) -> Triple:
    """[t]x M."""
    a, b, c = transposed(M)
    return transposed((cross(t, a), cross(t, b), cross(t, c)))


@inlined
def frame(first: Triple, second: Triple) -> Triple:
    """Right-handed orthonormal rows: the first along `first`, the second towards `second`."""
    x, z = unit(first), unit(cross(first, second))
    return x, cross(z, x), z


@inlined
def perpendiculars(v: Triple) -> tuple[Triple, Triple]:
    """Two unit vectors across a unit vector. If it lies in the plane z = 0, so does the first."""
    zero = v[0] * 0.0
    first = unit(longer((-v[1], v[0], zero), (zero, v[2] * -0.5, v[1] * 0.5)))
    return first, cross(v, first)


@inlined
def tilted(v: Triple, first: float, second: float) -> Triple:
    """A unit vector moved along its two perpendiculars."""
    a, b = perpendiculars(v)
    return unit(along(along(v, a, first), b, second))


@inlined
def rotated(R: Triple, angles: Triple) -> Triple:
    """exp([angles]x) R to first order, made a rotation again."""
    turn = crossed(angles, R)
    return frame(along(R[0], turn[0], 1.0), along(R[1], turn[1], 1.0))


@inlined
def triple_at(values: Any, start: int) -> Triple:
    return values[start], values[start + 1], values[start + 2]


@inlined
def matrix_at(values: Any, start: int) -> Triple:
    return triple_at(values, start), triple_at(values, start + 3), triple_at(values, start + 6)


@inlined
def flat(M: Triple) -> Any:
    return M[0] + M[1] + M[2]


@inlined
def put(values: Any, start: int, entries: Any) -> None:
    for i in range(len(entries)):
        values[start + i] = entries[i]


@inlined
def copy(source: Any, target: Any) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@inlined
def fill(values: Any, value: Any) -> None:
    for i in range(len(values)):
        values[i] = value


@inlined
def inner(first: Any, second: Any) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total
