"""The ellipse through five points. A solution is the centre, the half-axes, and the longer one's unit direction."""

from sigmafree.jit.algebra import put
from sigmafree.jit.arrays import IndexMatrix, Matrix, Vector
from sigmafree.jit.compile import kernel
from sigmafree.jit.lanes import sqrt, stack_lanes, where
from sigmafree.solvers.batch import emit, pick
from sigmafree.solvers.elimination import null_space


@kernel
def ellipse_through(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    """With the first point as origin, the conic is a x^2 + 2 b x y + c y^2 + 2 d x + 2 e y = 0."""
    x0, y0, system = pick(rows, 0, samples, 0), pick(rows, 1, samples, 0), stack_lanes(5, 5)
    for i in range(4):
        x, y = pick(rows, 0, samples, i + 1) - x0, pick(rows, 1, samples, i + 1) - y0
        put(system[i], 0, (x * x, 2.0 * x * y, y * y, 2.0 * x, 2.0 * y))
    null_space(system, 4)
    a, b, c, d, e = system[4, 0], system[4, 1], system[4, 2], system[4, 3], system[4, 4]
    inverse = 1.0 / (a * c - b * b)
    x, y = (b * e - c * d) * inverse, (b * d - a * e) * inverse
    factor = -1.0 / (d * x + e * y)  # It makes the form 1 on the ellipse.
    mean, half, shear = 0.5 * (a + c) * factor, 0.5 * (a - c) * factor, b * factor
    root = sqrt(half * half + shear * shear) + 1e-100
    u, v = where(half < 0.0, root - half, -shear), where(half < 0.0, -shear, root + half)
    length = sqrt(u * u + v * v)
    axes = 1.0 / sqrt(mean - root), 1.0 / sqrt(mean + root)
    return emit(models, 0, samples, mean > root, (x0 + x, y0 + y) + axes + (u / length, v / length))
