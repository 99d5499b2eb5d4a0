"""Points from pairs of rays."""

import numpy as np

from sigmafree.jit.arrays import Array


@np.errstate(all="ignore")
def triangulated(first: Array, second: Array, centre: Array, sharper: float) -> tuple[Array, Array]:
    """Where unit rays from zero and from `centre` meet, and at what angle. The second are so many times `sharper`.

    Both are first moved into the plane through the baseline that they miss by the least (Lee and Civera 2019).
    """
    baseline, axes = np.linalg.norm(centre), np.linalg.svd(centre[None])[2]
    forward, around = centre / baseline, axes[1] + 1j * axes[2]
    a, b = first @ around, second @ around
    turn = np.exp(-0.5j * np.angle(a * a + np.square(sharper * b)))
    x1, y1, x2, y2 = first @ forward, (a * turn).real, second @ forward, (b * turn).real
    sine = x1 * y2 - y1 * x2
    depth = np.where((y1 * sine > 0) & (y2 * sine > 0), baseline * y2 / sine, np.nan)
    points = np.outer(depth * x1, forward) + np.outer(depth * y1 * turn, around).real
    return points, np.arctan2(np.abs(sine), x1 * x2 + y1 * y2)
